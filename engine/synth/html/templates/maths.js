// Finds the TeX in a document, and typesets it anew: what is printed is then the target's LaTeX.

const TEX = /\\\((.+?)\\\)|\\\[(.+?)\\\]|\$\$(.+?)\$\$/gs;
const OPEN_TEX = /\\\[(?!.*\\\])|^(?:(?!\$\$).|\$\$.*?\$\$)*?\$\$(?!.*\$\$)/s;
const TYPESET = ".katex-display, .katex, .mwe-math-element, mjx-container, math";
const LITERAL = `${SILENT}, ${DRAWN}, ${TYPESET}, pre, code, kbd, samp, textarea, select, page-maths`;

const holder = (latex, display) => {
  const [outer, inner] = [make("page-maths"), make("span", latex.trim().replace(/\s+/g, " "))];
  inner.dataset.maths = display ? "display" : "inline";
  outer.toggleAttribute("data-display", display);
  outer.append(inner);
  return outer;
};

// Editors break a displayed formula over lines with <br>.
const joinBrokenLines = (node) => {
  if (node.data.length > 2000 || !OPEN_TEX.test(node.data)) return;
  const rest = [];
  for (let next = node.nextSibling; next?.localName === "br" || (next && isText(next)); ) {
    rest.push(next);
    if (/\$\$|\\\]/.test(next.data ?? "")) {
      node.data += rest.map((each) => each.data ?? " ").join("");
      return rest.forEach((each) => each.remove());
    }
    next = next.nextSibling;
  }
};

// Returns whether there is any.
const findMaths = () => {
  const outermost = everything(TYPESET).filter((found) => !found.parentElement.closest(TYPESET));
  for (const found of outermost.filter((each) => styleOf(each).display !== "none")) {
    const math = found.localName === "math" ? found : found.querySelector("math");
    const annotation = math?.querySelector('annotation[encoding*="tex" i]');
    const latex = annotation?.textContent ?? math?.getAttribute("alttext");
    const display = found.matches(".katex-display") || math?.getAttribute("display") === "block";
    if (latex?.trim()) found.replaceWith(holder(latex, display));
    else fault(found, "maths_without_tex", `no TeX annotation: ${found.textContent.slice(0, 40)}`);
  }
  for (const node of textNodes(document.body, LITERAL)) {
    if (!node.isConnected || !/\\[[(]|\$\$/.test(node.data)) continue;
    joinBrokenLines(node);
    for (const match of [...node.data.matchAll(TEX)].reverse()) {
      const [whole, inline, ...displayed] = match;
      const latex = inline ?? displayed.join("");
      if (!latex.trim()) continue;
      node.splitText(match.index + whole.length);
      node.splitText(match.index).replaceWith(holder(latex, !inline));
    }
  }
  return everything("page-maths").length > 0;
};

const typesetAll = (sheet) => {
  adopt(sheet);
  for (const outer of everything("page-maths")) {
    const latex = outer.textContent;
    const failure = attempt(() => typeset(outer))?.rejected;
    if (failure) {
      outer.firstChild.textContent = latex;
      fault(outer, ...failure);
    } else if (outer.querySelector(".eqn-num")) {
      fault(outer, "generated_text", `${latex} numbers itself: star it, or give it a \\tag`);
    }
  }
};
