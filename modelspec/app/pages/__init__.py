"""Reports as HTML: each is one file that needs no network and no script."""

from modelspec.app.pages.frame import PAGE_FILE, inlined, write_page
from modelspec.app.pages.run import write_run_page

__all__ = ["PAGE_FILE", "inlined", "write_page", "write_run_page"]
