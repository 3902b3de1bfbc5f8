// A button on each block that is meant to be copied. Without it, the text can still be selected.

function addCopyButtons() {
  if (!navigator.clipboard) return;
  for (const block of document.querySelectorAll(":not(.copyable) > [data-copy]")) {
    const frame = Object.assign(document.createElement("div"), { className: "copyable" });
    const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
    button.addEventListener("click", async () => {
      const copied = navigator.clipboard.writeText(block.textContent);
      button.textContent = await copied.then(() => "Copied", () => "Refused");
      setTimeout(() => (button.textContent = "Copy"), 2000);
    });
    block.replaceWith(frame);
    frame.append(block, button);
  }
}

addCopyButtons();
document.addEventListener("refreshed", addCopyButtons);
