import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lm_eval_longguide.core.errors import DataError
from lm_eval_longguide.core.examples import Demonstrations, Example, draw, without_outliers
from lm_eval_longguide.data.files import DataFile
from lm_eval_longguide.methods.paper.ocg import measure

CONTENT = b'[{"x": "a"}]'
FILE = DataFile(path="Set/rows.json", sha256=hashlib.sha256(CONTENT).hexdigest())


def fetch(file, url, cache):
    return file.locate(url, cache, cache)


@pytest.fixture
def published(tmp_path):
    """A file, and the address under which a loopback server offers it."""
    path = tmp_path / "site" / FILE.path
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield path, f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


def test_a_download_is_cached_and_a_damaged_copy_is_fetched_again(published, home):
    path, url = published
    fetch(FILE, url, home).write_bytes(b"damaged")
    assert fetch(FILE, url, home).read_bytes() == CONTENT
    path.unlink()
    assert fetch(FILE, url, home).read_bytes() == CONTENT


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize(("content", "cause"), [(None, "404|does not exist"), (b"[]", "hash")])
def test_missing_or_changed_data_names_the_address_and_the_way_out(
    published, home, monkeypatch, local, content, cause
):
    path, url = published
    path.write_bytes(content) if content else path.unlink()
    if local:
        monkeypatch.setenv("LONGGUIDE_DATA_DIR", str(path.parent.parent))
    with pytest.raises(DataError, match=cause) as caught:
        fetch(FILE, url, home)
    assert url + FILE.path in str(caught.value)
    assert "LONGGUIDE_DATA_DIR" in str(caught.value)
    assert not list(home.rglob("*.json"))


def rows_of(*lengths):
    return [Example(str(n), ("word " * words,)) for n, words in enumerate(lengths)]


def test_only_an_absurd_reference_is_set_aside():
    assert without_outliers(rows_of(40, 60, 11164)) == rows_of(40, 60)
    varied = rows_of(1, 3, 8, 20, 60, 200, 900)
    assert without_outliers(varied) == varied


def test_the_vandalised_wikipedia_page_leaves_the_lengths_sane(shared_data):
    pages = json.loads((shared_data / "upstream" / "swipe" / "swipe_val.json").read_bytes())
    rows = [Example(page["r_content"], (page["s_content"],)) for page in pages]
    kept = without_outliers(rows)
    assert len(kept) == len(rows) - 1
    assert measure(kept).length.max < 1000 < measure(rows).length.max


@given(st.lists(st.sampled_from("abcd"), min_size=1, max_size=12), st.integers(0, 14), st.text())
def test_every_row_gets_equally_many_demonstrations_and_none_of_its_group(groups, shots, seed):
    pool = [Example(str(n), ("r",), group=group) for n, group in enumerate(groups)]
    demos = Demonstrations(pool, shots, seed)
    assert demos.for_row(Example("a test row", ("r",))) == demos.usual
    for row in pool:
        assert len(demos.for_row(row)) == demos.shots <= shots
        assert row.group not in [demo.group for demo in demos.for_row(row)]


def test_the_draw_follows_the_seed():
    rows = rows_of(*range(1, 30))
    assert draw(rows, 5, 0) == draw(rows, 5, 0) != draw(rows, 5, 1)
    assert draw(rows, 50, 0) == rows
