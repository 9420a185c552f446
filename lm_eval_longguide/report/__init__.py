"""From the harness's results files to tables that can be published."""
