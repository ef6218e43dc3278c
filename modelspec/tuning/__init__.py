"""Criteria that choose a penalty's strengths and a kernel's widths."""
