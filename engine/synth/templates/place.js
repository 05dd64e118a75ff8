// Swaps a page into the warm document and reports its geometry, in image pixels.
({ html, scale }) => {
  const reject = (reason, detail) => ({ rejected: [reason, detail] });
  const edges = (rect) => [rect.left, rect.top, rect.right, rect.bottom];

  const unloaded = [...document.fonts].find((font) => font.status !== "loaded");
  if (unloaded) return reject("font_not_loaded", unloaded.family);

  document.body.innerHTML = html;
  document.querySelector("article").style.transform = `scale(${scale})`;

  for (const element of document.querySelectorAll("[data-maths]")) {
    const latex = element.textContent;
    try {
      katex.render(latex, element, {
        displayMode: element.dataset.maths === "display",
        output: "html",
        strict: "error",
        // Left to itself, KaTeX prints the name of an untrusted command in red and carries on.
        trust: ({ command }) => {
          throw new Error(`${command} is not allowed`);
        },
      });
    } catch (error) {
      return reject("maths_error", `${latex}: ${error.message}`);
    }
  }

  // How far a block's text strays from its box. Heights count by their middles, because the
  // rectangles of large operators are far taller than their ink.
  const reach = (element) => {
    let [left, top, right, bottom] = edges(element.getBoundingClientRect());
    const range = document.createRange();
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      range.selectNodeContents(texts.currentNode);
      for (const rect of range.getClientRects()) {
        if (rect.width === 0) continue;
        const middle = (rect.top + rect.bottom) / 2;
        [left, right] = [Math.min(left, rect.left), Math.max(right, rect.right)];
        [top, bottom] = [Math.min(top, middle), Math.max(bottom, middle)];
      }
    }
    return [left, top, right, bottom];
  };

  const blocks = [];
  for (const element of document.querySelectorAll("[data-block]")) {
    const id = element.dataset.block;
    if (element.getClientRects().length > 1) return reject("overflow", `${id} is split`);
    // KaTeX prints an equation number over a formula that is too wide to leave it room.
    const number = element.querySelector(".katex-html > :is(.tag, .katex-tag)");
    const last = number?.previousElementSibling;
    if (last && last.getBoundingClientRect().right > number.getBoundingClientRect().left) {
      return reject("overlap", `${id} runs into its number`);
    }
    const [box, frame] = [element, element.parentElement].map((e) => e.getBoundingClientRect());
    blocks.push([id, [edges(box), reach(element), edges(frame)]]);
  }
  return { blocks };
}
