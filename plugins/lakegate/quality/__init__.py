"""DQDL, the rule language of AWS Glue Data Quality, compiled to SQL."""
