// @ts-check
// While <main> names an address in data-live, it follows that page. What the
// reader has folded or unfolded stays so.
(async () => {
  /** @type {Map<number, boolean>} */
  const chosen = new Map();
  const folds = () => [...document.querySelectorAll("details")];
  document.addEventListener("click", ({ target }) => {
    const fold = /** @type {Element} */ (target).closest("summary")?.closest("details");
    if (fold) chosen.set(folds().indexOf(fold), !fold.open);
  });
  for (let main, shown; (main = document.querySelector("main"))?.dataset.live; ) {
    await new Promise((wake) => setTimeout(wake, 1000));
    const answer = document.hidden ? null : await fetch(main.dataset.live).catch(() => null);
    const html = answer && answer.status < 500 ? await answer.text().catch(() => "") : "";
    const next = new DOMParser().parseFromString(html, "text/html").querySelector("main");
    if (!next || next.outerHTML === shown) continue;
    shown = next.outerHTML;
    main.replaceWith(next);
    folds().forEach((fold, i) => (fold.open = chosen.get(i) ?? fold.open));
  }
})();
