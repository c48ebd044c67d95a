"""`report.html`: one self-contained page to assess a result and to review its links."""
