"""Reports as HTML: each is one file that needs no network and no script."""

from modelspec.pages.frame import PAGE_FILE, inlined, write_page
from modelspec.pages.model import Circumstances, Report, report_of
from modelspec.pages.task import Chapter, write_task_page

__all__ = [
    "PAGE_FILE",
    "Chapter",
    "Circumstances",
    "Report",
    "inlined",
    "report_of",
    "write_page",
    "write_task_page",
]
