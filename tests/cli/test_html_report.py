"""The page, as a real browser shows it."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest
from support import model

from onnxfold_native.cli import main

BROWSER = shutil.which("chromium")
HOSTILE = "<img src=x onerror=alert(1)>&amp;'\"<script>"
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_browser(expression):
    """The value of an expression, in which `page` is the report's document and `all` finds its elements."""
    Path("driver.html").write_text(f"""<body><iframe src="report.html" width=1000></iframe><script>onload = () => {{
        const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
        document.title = JSON.stringify({expression}); }}</script>""")
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--user-data-dir=profile"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [BROWSER, *flags, *offline, "--dump-dom", Path("driver.html").resolve().as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    return json.loads(html.unescape(re.search("<title>(.*)</title>", dump)[1]))


def test_the_page_of_a_model():
    original = model(
        "(float[N] x) => (int64[1] y, z) { a = Identity(x) b = Identity(a) y = Shape(b) z = custom.Op(x) }"
    )
    original.graph.input[0].type.tensor_type.shape.dim[0].dim_param = original.graph.node[3].op_type = HOSTILE
    onnx.save(original, "m.onnx")
    assert main(["m.onnx", "o.onnx", "--report-html", "report.html"]) == 0
    bars, text, foreign = in_browser("""[
        all(".bars tbody tr").map(row => [row.cells[0].textContent, ...[...row.cells[3].children].map(
            bar => Math.round(2 * bar.offsetWidth / all(".bars div")[0].offsetWidth))]),
        page.body.innerText,
        all("img, link, [src], [href]").length + frames[0].performance.getEntriesByType("resource").length]""")
    assert (bars, foreign) == ([["Identity", 2, 0], ["Shape", 1, 1], [f"custom.{HOSTILE}", 1, 1]], 0)
    assert f"1 Shape node depends on dimension '{HOSTILE}'" in text
    assert "onnxfold m.onnx o.onnx --dim" in text
    assert re.search(r"simplify\s+remove no op: 2 Identity", text)


def test_the_table_of_a_batch_sorts_with_failures_first():
    Path("in").mkdir()
    for name, length in {"a": 10, "b": 9, "c": 100}.items():
        chain = " ".join(f"v{step + 1} = Sin(v{step})" for step in range(length))
        onnx.save(model(f"(float v0) => (float v{length}) {{ {chain} }}"), f"in/{name}.onnx")
    Path("in/z&lt;.onnx").write_text("no model")
    assert main(["in", "--out-dir", "out", "--report-html", "report.html"]) == 1
    orders = in_browser("""[null, 2, 2, 0].map(column => {
        if (column !== null) all("th button")[column].click();
        return all("tbody tr").map(row => row.cells[0].textContent.slice(3, -5)).join(" "); })""")
    assert orders == ["z&lt; a b c", "z&lt; b a c", "z&lt; c a b", "z&lt; a b c"]
