"""gaia report: the page as a real browser builds it, with hostile text and damaged reports."""

import json
import random
from html.parser import HTMLParser

import pytest
from scripted import GOOD, REFERENCE, Scripted, compile_reference, fenced

HOSTILE = (
    "</pre></td></svg><script>document.title='owned'</script><img src=x onerror=alert(1)>&amp;"
)
BROWSER = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)

    def assert_inert(self):
        assert not {"script", "img", "link", "iframe"} & set(self.tags)
        for name, value in self.attributes:
            assert name != "src" and not name.startswith("on")
            assert name != "href" or value.startswith("#")
            assert not {"nan", "inf"} & set((value or "").replace("-", " ").split())


@pytest.fixture(scope="module")
def report(module_user):
    module_user.write("affine.hip", REFERENCE)
    first = f"A plan {HOSTILE}\n" + fenced(f"#error {HOSTILE}")
    second = f"Strategy: {HOSTILE}\n" + fenced(f"// {HOSTILE}\n{GOOD}")
    env = {**Scripted(module_user, first, second).env, "GAIA_MODEL_PRICES": "5,25"}
    return compile_reference(module_user, "affine.hip", "--max-candidates", "2", env=env)[1]


def test_a_browser_shows_every_part_and_runs_nothing(module_user, report):
    module_user.gaia("report", "report.json", "--output", "page.html")
    page = Page(
        module_user.run(*BROWSER, *OFFLINE, (module_user.dir / "page.html").as_uri()).stdout
    )
    page.assert_inert()
    assert page.tags.count("svg") == 3
    assert {"Gaia: affine", "Rejections", "Original", "Tuned", HOSTILE} <= set(page.texts)
    assert {report["source"], report["reference_source"]} <= set(page.texts)
    assert {f"{report['speedup']:.2f}×", f"{report['model']['dollars']:.4f} $"} <= set(page.texts)


def test_a_build_folder_leads_to_its_entries(module_user, report):
    argv = ["--offload-arch=gfx90a", "-c", "affine.hip", "-o", "build/deep/affine.o"]
    (module_user.dir / "build/deep").mkdir(parents=True)
    module_user.write("build/compile_commands.json", "[]")
    module_user.run("gaia-cc", *argv, env={"GAIA_MODE": "require"})
    for operands in (["build"], []):
        module_user.gaia("report", *operands)
        page = Page((module_user.dir / "gaia-report.html").read_text())
        assert page.tags.count("section") == 1 and report["source"] in page.texts


def damage(value, rng):
    if rng.random() < 0.08:
        return rng.choice([None, HOSTILE, -1, 0, 1e300, 1e-300, [], {}, [1, HOSTILE], True])
    if isinstance(value, dict):
        return {key: damage(member, rng) for key, member in value.items()}
    return [damage(item, rng) for item in value] if isinstance(value, list) else value


def test_damaged_reports_still_give_an_inert_page(user, report):
    rng = random.Random(1)
    for number in range(60):
        user.write(f"runs/{number}.json", json.dumps(damage(report, rng)))
    user.gaia("report", "runs")
    page = Page((user.dir / "gaia-report.html").read_text())
    page.assert_inert()
    assert page.tags.count("section") > 40


@pytest.mark.parametrize(
    ("operand", "message"),
    [("absent.json", "does not exist"), ("other.json", "is no report"), (".", "nothing to report")],
)
def test_what_is_no_report_is_refused(user, operand, message):
    user.write("other.json", '{"status": "fine"}')
    assert message in user.gaia("report", operand, status=2).stderr
    assert not (user.dir / "gaia-report.html").exists()
