import html
import json
import os
import re
import shutil
import subprocess

import pytest

from evoensemble.report import write_report

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

NAMES = ["fusion", "bagging", "many_classes", "many_learners", "glass", "large", "huge_amounts"]
WIDTHS = [360, 1280]
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --enable-logging=stderr
--dump-dom"""

# The report forbids scripts, so a page around it takes the measurements.
MEASURE = """
<pre></pre>
<script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    page.querySelectorAll("details").forEach(each => each.open = true);
    const overhang = each => each.scrollWidth - each.clientWidth;
    const whole = page.querySelectorAll("html, .expression, #threshold .scroll");
    seen[frame.name] = {
      overhang: Math.max(...[...whole].map(overhang)),
      images: [...page.images].map(image => image.naturalWidth),
      scripts: page.scripts.length,
      text: page.body.innerText,
    };
  }
  document.querySelector("pre").textContent = JSON.stringify(seen);
  console.log("measured");
};
</script>
"""


def test_reports_open_cleanly_at_phone_and_laptop_width(
    page_file, with_formula, large_formula, tmp_path
):
    frames = []
    for name in NAMES:
        if name == "large":
            model, X = with_formula(large_formula)
            write_report(model, tmp_path / "large.html", X=X)
        else:
            shutil.copy(page_file(name), tmp_path)
        frames += [
            f'<iframe name="{name} {w}" src="{name}.html" width={w}></iframe>' for w in WIDTHS
        ]
    (outer := tmp_path / "outer.html").write_text(f"<!DOCTYPE html>{''.join(frames)}{MEASURE}")
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    done = subprocess.run(
        [CHROMIUM, *flags, outer.as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    assert re.findall(r'CONSOLE.*?"(.*)", source', done.stderr) == ["measured"]
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.DOTALL)[1]))
    assert len(seen) == len(frames)
    for name, page in seen.items():
        assert (page["overhang"], page["scripts"]) == (0, 0), name
        assert min(page["images"]) > 0, name
    for name in ("fusion 360", "bagging 1280"):
        for text in ("<script>column</script>", "<script>class", "<script>learner", 'a"b\\x07'):
            assert text in seen[name]["text"]
