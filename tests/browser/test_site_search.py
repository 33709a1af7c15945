"""The site's search, from file:// and with no network."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def search(page, site, query):
    page.goto((site / "index.html").as_uri())
    page.locator("input[name=q]").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator(".search-summary")).not_to_be_empty(timeout=60_000)
    assert not page.problems
    return page.locator("ul.search li")


@pytest.mark.parametrize(
    ("query", "term"),
    [
        ("double buffering", "double buffering"),
        ("UB", "Unified Buffer, UB"),
        ("bank conflicts", "bank conflict"),
        ("双缓冲", "double buffering"),
    ],
)
def test_a_terms_definition_comes_first(query, term, page, site):
    first = search(page, site, query).first
    shown = first.inner_text()
    first.get_by_role("link").click()
    expect(page).to_have_url(re.compile("glossary.html#"))
    cells = page.locator("tr:target td")
    expect(cells.first).to_have_text(term)
    expect(cells.first).to_be_in_viewport()
    assert cells.last.inner_text()[:20] in shown


@pytest.mark.parametrize("query", ["507015", "error 507015"])
def test_an_error_code_leads_to_the_section_that_has_it(query, page, site):
    first = search(page, site, query).first
    expect(first).to_contain_text("507015")
    first.get_by_role("link").click()
    expect(page.locator("section:target")).to_contain_text("507015")


def test_a_function_comes_before_the_pages_that_use_it(page, site):
    link = search(page, site, "data_copy_pad").first.get_by_role("link")
    expect(link).to_have_text("ascendviz.asc.data_copy_pad")


def test_every_page_that_is_found_has_an_excerpt_with_the_word(page, site):
    pages = search(page, site, "polling").and_(page.locator(".kind-text"))
    expect(pages.filter(has_text="AttentionWorkerCombine").first).to_be_visible()
    for result in pages.all():
        expect(result.locator("> span")).to_contain_text("poll", ignore_case=True)


def test_a_word_on_no_page_finds_nothing(page, site):
    expect(search(page, site, "xylophone(")).to_have_count(0)
