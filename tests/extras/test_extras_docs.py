"""The docs' blocks that are marked as needing an extra run, each page's in one process."""

import re
import sys

import pytest

from tests.test_docs import PAGES

BLOCKS = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"^```python extras\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.parametrize("page", BLOCKS)
def test_a_pages_code_runs(page, isolated):
    assert isolated(sys.executable, "-c", "\n".join([*BLOCKS[page], "print('ran')"])).endswith(
        "ran\n"
    )
