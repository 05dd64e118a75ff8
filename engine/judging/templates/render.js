// Puts a batch of labels on the synthesis stage, one to a printed page, and fits each to its
// region. Text is always set at BODY_SIZE: only a tile's width changes, and PDFium scales it.
({ tiles, css, macros, sizes }) => {
  const { host, shadow, own } = (stage ??= buildStage());
  const [least, natural, most] = sizes.map((size) => size / BODY_SIZE);
  // Far deeper trees overflow the stack of Chromium's layout, which kills the page.
  const MAX_DEPTH = 300;
  const MAX_NODES = 40000;

  const deeper = (node, room) => room < 0 || [...node.children].some((c) => deeper(c, room - 1));

  // Returns whether all of it compiles. What does not is shown as its source.
  const typesetAll = (content) => {
    let sound = true;
    for (const element of content.querySelectorAll("[data-maths]")) {
      const latex = element.textContent;
      try {
        katex.render(latex, element, {
          displayMode: element.dataset.maths === "display",
          output: "html",
          strict: "ignore",
          maxSize: 20,
          maxExpand: 20000,
          macros: { ...macros },
          trust: ({ command }) => {
            throw new Error(`${command} is not allowed`);
          },
        });
        if (deeper(element, MAX_DEPTH)) throw new Error("it is nested too deep");
      } catch {
        element.textContent = latex;
        element.className = "broken";
        sound = false;
      }
    }
    return sound;
  };

  // The largest scale that passes, to about 1%, or 0.
  const largest = (low, high, passes) => {
    if (passes(high)) return high;
    if (!passes(low)) return 0;
    while (high / low > 1.012) {
      const middle = Math.sqrt(low * high);
      if (passes(middle)) low = middle;
      else high = middle;
    }
    return low;
  };

  const fitTile = (content, { width, height, lines, indent, widest }) => {
    const { style } = content;
    const setWidth = (scale) => (style.width = `${Math.floor(width / scale)}px`);
    const within = (scale, tallest) => {
      setWidth(scale);
      return content.scrollWidth <= content.clientWidth + 1 && content.offsetHeight <= tallest;
    };
    if (!width) {
      style.cssText += `width:max-content;max-width:${widest / natural}px`;
      return natural;
    }
    // In as many lines as the original has, so that each word lies near its twin.
    const count = Math.ceil(lines);
    if (count) {
      style.cssText += "width:max-content;line-height:1";
      const pitch = height / count;
      const filling = (width * (lines - indent)) / content.offsetWidth / (count > 1 ? 1.02 : 1.005);
      style.textIndent = `${100 * indent}%`;
      const high = Math.min(filling, (pitch / BODY_SIZE) * (count > 1 ? 1 : 1.1), most);
      const low = Math.max(least, (0.35 * pitch) / BODY_SIZE);
      const scale = high >= low && largest(low, high, (s) => within(s, (count + 0.7) * BODY_SIZE));
      if (scale) {
        const leading = count > 1 ? (height / scale - BODY_SIZE) / (count - 1) : BODY_SIZE;
        style.lineHeight = `${leading}px`;
        style.marginBlock = `${(BODY_SIZE - leading) / 2}px`;
        if (within(scale, (count + 0.1) * leading)) return scale;
      }
      style.lineHeight = style.marginBlock = style.textIndent = "";
    }
    const high = Math.max(least, Math.min(most, height / BODY_SIZE));
    const scale = largest(least, high, (s) => within(s, height / s));
    setWidth(scale || least);
    // Too much for its region: the picture grows, since smaller letters could not be checked.
    if (!scale) content.classList.add("cramped");
    const table = content.childElementCount === 1 && content.querySelector("table");
    if (scale && table) table.style.height = `${Math.floor(height / scale)}px`;
    return scale || least;
  };

  const placeTile = (given) => {
    const tile = document.createElement("div");
    tile.className = "tile";
    tile.innerHTML = given.html;
    const content = tile.firstElementChild;
    const broken = !typesetAll(content);
    const huge = content.getElementsByTagName("*").length > MAX_NODES;
    if (huge) content.replaceChildren();
    shadow.append(tile);
    if (content.localName === "svg") {
      tile.style.cssText = `width:${given.width}px;height:${given.height}px`;
      return { scale: 1, width: given.width, height: given.height, broken, flaw: "" };
    }
    content.classList.add(...given.looks);
    content.style.fontSize = `${BODY_SIZE}px`;
    const scale = fitTile(content, given);
    const margin = given.margin / scale;
    const tall = content.offsetHeight + 2 * (parseFloat(content.style.marginBlock) || 0);
    const above = margin + Math.max(0, (given.height / scale - tall) / 2);
    const wanted = [content.scrollWidth + 2 * margin, tall + 2 * above];
    const [width, height] = wanted.map((side) => Math.min(side, given.limit / scale));
    tile.style.cssText = `width:${width}px;height:${height}px;padding:${above}px ${margin}px`;
    // Maths can be moved out of its own box, and so off the picture.
    const frame = tile.getBoundingClientRect();
    const range = new Range();
    const strays = [...content.querySelectorAll(".katex :is(.mord, .mbin, .mrel)")].some((atom) => {
      if (atom.firstElementChild) return false;
      range.selectNodeContents(atom);
      const box = range.getBoundingClientRect();
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
      const out = Math.max(frame.left - x, x - frame.right, frame.top - y, y - frame.bottom);
      return box.width > 0 && out > 0;
    });
    const cut = huge || width < wanted[0] || height < wanted[1];
    const flaw = cut ? "too_large" : strays ? "overflow" : "";
    return { scale, width: width * scale, height: height * scale, broken, flaw };
  };

  shadow.replaceChildren();
  own.replaceSync(css);
  host.style.cssText = "contain:none";
  return JSON.stringify(tiles.map(placeTile));
}
