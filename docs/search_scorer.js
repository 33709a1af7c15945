// Ranks Sphinx's search results, and gives each an excerpt. PASSAGES is from workbook/site_search.py.
const EXCERPT = 240; // characters
const BEFORE_THE_MATCH = 80;
const FIT = 10; // the score of each step of fitOf. Sphinx gives 5 to 21, and 100 to a glossary term.
const QUERY = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();

// For each word of the query, a pattern for its forms. A short word, such as UB, must stand alone.
function patterns() {
  const words = splitQuery(QUERY).filter((word) => !stopwords.has(word));
  return words.map((word) => {
    const stem = new Stemmer().stemWord(word).replace(/i$/, ""); // the stem of "copy" is "copi"
    return new RegExp(/^\w\w?$/.test(word) ? `\\b${word}\\b` : `(?<![a-z0-9])${stem}`, "i");
  });
}

// A passage gains for each word that it has, and more if it has the query as it was typed.
function fitOf(text, words) {
  const found = words.filter((word) => word.test(text)).length;
  return found + (found === words.length && text.toLowerCase().includes(QUERY) ? 1 : 0);
}

function excerpt(text, words) {
  const match = Math.min(...words.map((word) => text.search(word)).filter((place) => place >= 0), text.length);
  const isLate = match > EXCERPT - BEFORE_THE_MATCH && match < text.length;
  const start = isLate ? text.indexOf(" ", match - BEFORE_THE_MATCH) + 1 : 0;
  const shown = text.slice(start, start + EXCERPT);
  return (start ? "… " : "") + (start + EXCERPT < text.length ? shown.replace(/ \S*$/, " …") : shown);
}

Scorer.score = (result) => {
  const [page, title, anchor, , score, , kind] = result;
  const words = patterns();
  // Sphinx finds "ub" in every name with "cube". Those come last.
  if (kind === "object") return words.every((word) => word.test(title)) ? score + FIT * fitOf(title, words) : 0;

  const passages = PASSAGES[page].filter(([own]) => !anchor || `#${own}` === anchor);
  if (!passages.length) return score;
  const defines = (text) => page === "glossary" && words.every((word) => word.test(text.split(" · ")[0]));
  const fits = passages.map(([, , text, isCode]) => fitOf(text, words) + (defines(text) ? 3 : 0) - (isCode ? 0.1 : 0));
  const best = Math.max(...fits);
  const [place, heading, text] = passages[fits.indexOf(best)];
  result[3] = excerpt(text, words);
  if (heading && !title.endsWith(heading)) [result[1], result[2]] = [`${title} > ${heading}`, `#${place}`];
  // Of the pages whose best passages fit equally, the one with most such passages comes first.
  const count = fits.filter((fit) => fit === best).length;
  return score + FIT * best + 1 - 1 / count;
};
