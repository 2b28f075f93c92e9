// On a phone code wraps: between words or after a bracket, and with the rest of a line under its indent.
addEventListener("DOMContentLoaded", () => {
  const allowBreaks = (code) => {
    const needsMoreThanSpaces = /\S{24}/.test(code.textContent);
    const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(walker.currentNode);
    for (const text of texts) {
      const pieces = text.data.split(/([\w-]*\w-[\w-]+|--?\w[\w-]*|[([{,=/]|(?<!\d)\.(?!\d))/);
      text.replaceWith(
        ...pieces.flatMap((piece, index) => {
          if (index % 2 === 0 || (piece.length === 1 && !needsMoreThanSpaces)) return piece || [];
          if (piece === ".") return [document.createElement("wbr"), piece];
          if (piece.length === 1) return [piece, document.createElement("wbr")];
          return Object.assign(document.createElement("span"), { className: "hyphened", textContent: piece });
        }),
      );
    }
  };
  for (const code of document.querySelectorAll("article div:not(.output, .highlight-text) > .highlight pre")) {
    const indents = code.textContent.split("\n").map((line) => line.search(/\S/));
    const marked = (line, number) =>
      indents[number] < 0 ? line : `<span class="code-line" style="--indent:${indents[number]}ch">${line}</span>`;
    code.innerHTML = code.innerHTML.split("\n").map(marked).join("\n");
  }
  if (matchMedia("(max-width: 600px)").matches) {
    document.querySelectorAll("article :is(.code-line, code.literal, .sig)").forEach(allowBreaks);
  }
});
