"""Text and Parquet tables as people save them, for all the readers of files."""
