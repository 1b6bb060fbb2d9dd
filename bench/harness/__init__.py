"""What the rows are measured with: servers, fixtures, observers and reports."""
