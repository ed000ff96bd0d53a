// In a large site, a series' page is a stub that takes its content from a bundle of many.
const arrival = (target, event) => new Promise((done) => target.addEventListener(event, done));
const ready = arrival(document, "DOMContentLoaded");

async function provide(name, pages) {
  const text = (await pages)[location.pathname.match(/(\w+)(\.html)?$/)[1]];
  const page = new DOMParser().parseFromString(text ?? "This series is no longer part of the site.", "text/html");
  const scripts = [...page.scripts], styles = [...page.querySelectorAll("link[rel=stylesheet]")];
  await ready;
  document.documentElement.lang = page.documentElement.lang;
  document.head.append(...page.head.children);
  await Promise.all(styles.map((style) => Promise.race([arrival(style, "load"), arrival(style, "error")])));
  document.body = page.body;
  // Parsed scripts do not run.
  for (const parsed of scripts) {
    const script = Object.assign(document.createElement("script"), { text: parsed.text, async: false });
    for (const { name, value } of parsed.attributes) script.setAttribute(name, value);
    parsed.replaceWith(script);
  }
}

for (const name of ["style.css", "site.js", "vega.js", "specs.js", "series.js"]) {
  const as = name.endsWith("css") ? "style" : "script";
  document.head.append(Object.assign(document.createElement("link"), { rel: "preload", as, href: `../assets/${name}` }));
}
document.head.append(Object.assign(document.createElement("link"), { rel: "icon", href: "../assets/icon.svg" }));
addEventListener("error", ({ target }) => target.src?.includes("-pages-") && ready.then(() =>
  document.body.append("This page's content could not be loaded. Reload it.")), true);
