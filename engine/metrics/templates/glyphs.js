// Installs `measure`, which typesets formulas and gives each one's glyphs in reading order, as
// [name, left, top, right, bottom] around the ink, or null if it does not render.
({ macros, maxGlyphs }) => {
  // Far deeper trees overflow the stack of Chromium's layout, which kills the page.
  const MAX_DEPTH = 500;
  const MAX_NODES = 12 * maxGlyphs;
  const COMMAND = /\\(?:[a-zA-Z]+|[^])/g;
  const BLANK = /[\s\u200b]/;
  // KaTeX has no font for these. Stand-ins keep their boxes the same whatever fonts the host has.
  const WIDE = /[\p{sc=Han}\p{sc=Hangul}\u2460-\u24ff\u3001-\u33ff\uff01-\uff60]/u;
  const FOREIGN = /[^\p{sc=Latin}\p{sc=Greek}\p{sc=Common}\p{sc=Inherited}\p{Co}]/u;
  const RULES = ["frac-line", "overline-line", "underline-line", "fbox", "sout"];
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const range = document.createRange();
  const inks = new Map();

  const standIn = (name) => (WIDE.test(name) ? "—" : FOREIGN.test(name) ? "x" : name);
  const options = () => ({
    displayMode: true,
    strict: "ignore",
    macros: { ...macros },
    maxExpand: 100000,
    maxSize: 100,
  });

  function isUndefined(latex, command) {
    try {
      katex.__parse(latex, options());
      return false;
    } catch ({ message }) {
      const undefinedHere = message.includes(`Undefined control sequence: ${command} `);
      return undefinedHere || message.includes("in math mode");
    }
  }

  // TeX reports an undefined command and carries on without it, where KaTeX would stop.
  function withoutUndefined(latex) {
    const known = new Map();
    const spell = (command) => {
      if (!isUndefined(command, command)) return command;
      return isUndefined(`\\text{${command}}`, command) ? "{}" : `{\\text{${command}}}`;
    };
    return latex.replace(COMMAND, (command) => {
      if (!known.has(command)) known.set(command, spell(command));
      return known.get(command);
    });
  }

  // Counts the nodes, and labels each SVG: only KaTeX's own tree knows which shape a path draws.
  function survey(node, depth) {
    if (depth > MAX_DEPTH) return Infinity;
    let nodes = 1;
    for (const child of node.children ?? []) {
      if (child.pathName) node.attributes["data-shape"] = child.pathName;
      nodes += survey(child, depth + 1);
    }
    return nodes;
  }

  function typeset(latex) {
    let root;
    try {
      const tree = katex.__renderToHTMLTree(withoutUndefined(latex), options());
      if (survey(tree, 0) > MAX_NODES) return null;
      root = tree.toNode();
    } catch {
      return null;
    }
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    let count = 0;
    while (texts.nextNode()) {
      const text = texts.currentNode;
      text.names = [...text.data];
      text.drawn = text.names.map(standIn);
      text.data = text.drawn.join("");
      count += text.names.filter((name) => !BLANK.test(name)).length;
    }
    return count > maxGlyphs ? null : document.body.appendChild(root);
  }

  function ink(font, character) {
    const key = font + character;
    if (!inks.has(key)) {
      if (inks.size > 20000) inks.clear();
      canvas.font = font;
      const metrics = canvas.measureText(character);
      const baseline = metrics.fontBoundingBoxAscent;
      inks.set(key, [
        -metrics.actualBoundingBoxLeft,
        baseline - metrics.actualBoundingBoxAscent,
        metrics.actualBoundingBoxRight,
        baseline + metrics.actualBoundingBoxDescent,
      ]);
    }
    return inks.get(key);
  }

  function characters(text) {
    if (text.names.every((name) => BLANK.test(name))) return [];
    const style = getComputedStyle(text.parentNode);
    const font = `${style.fontStyle} ${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
    let offset = 0;
    return text.drawn.flatMap((character, index) => {
      range.setStart(text, offset);
      range.setEnd(text, (offset += character.length));
      if (BLANK.test(character)) return [];
      const { x, y } = range.getBoundingClientRect();
      const [left, top, right, bottom] = ink(font, character);
      return [[text.names[index], x + left, y + top, x + right, y + bottom]];
    });
  }

  function shape(name, element) {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return right > left ? [[name, left, top, right, bottom]] : [];
  }

  function fuse(parts, name = parts.map(([part]) => part).join(" ")) {
    if (!parts.length) return [];
    const edge = (pick, side) => pick(...parts.map((part) => part[side]));
    return [[name, edge(Math.min, 1), edge(Math.min, 2), edge(Math.max, 3), edge(Math.max, 4)]];
  }

  // KaTeX stacks from the bottom up and sets arrays by column; matching wants the order of writing.
  function inReadingOrder(element) {
    const children = [...element.childNodes];
    if (element.classList.contains("mtable")) {
      const cells = element.querySelectorAll(":scope > * > .vlist-t > .vlist-r > .vlist > span");
      return [...cells].sort((a, b) => parseFloat(a.style.top) - parseFloat(b.style.top));
    }
    if (!element.classList.contains("vlist")) return children;
    const owner = element.parentNode.parentNode.parentNode;
    const [bottom, middle, top] = children;
    if (top && owner.matches(".mfrac")) return [middle, top, bottom];
    if (top && owner.matches(".op-limits")) return [middle, bottom, top];
    if (owner.matches(".op-limits, .mfrac, .accent, .overline, .sqrt")) return children.reverse();
    return children;
  }

  function glyphs(node) {
    if (node.nodeType === Node.TEXT_NODE) return characters(node);
    if (node.style.color === "transparent") return [];
    if (node.localName === "svg") {
      const clippedByParent = node.getAttribute("width") === "400em";
      return shape(node.dataset.shape ?? "cancel", clippedByParent ? node.parentNode : node);
    }
    const rule = RULES.find((name) => node.classList.contains(name));
    if (rule) return shape(rule, node);
    const children = inReadingOrder(node);
    if (children[1]?.matches?.(".delimcenter + .mfrac")) {
      const [opening, body, closing] = children.map(glyphs);
      return [...fuse([...opening, ...closing], "binom"), ...body];
    }
    const parts = children.flatMap(glyphs);
    return node.matches(".mult, .stretchy") ? fuse(parts) : parts;
  }

  globalThis.measure = (formulas) => {
    // All are set before any is measured, so the page is laid out once.
    const measured = formulas.map(typeset).map((root) => root && glyphs(root));
    document.body.replaceChildren();
    return JSON.stringify(measured.map((found) => (found?.length <= maxGlyphs ? found : null)));
  };
}
