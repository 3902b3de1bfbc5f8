// Keeps `#live[data-live]` current by fetching the page again, so that only the server draws it.
// If the attribute names an event stream, its first event is the cue; if not, a timer is. The stream
// is closed in between, so an import of a million runs costs a reader one page a second at most.

const PAUSE_MS = 1000;
const POLL_MS = 2000;
// A quiet stream looks like a dead one, and "2 min ago" grows old.
const QUIET_MS = 10000;
const PATIENCE_MS = 5000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const region = (page) => page.querySelector("#live");
let currentAt = new Date();

async function cue(stream) {
  if (!stream) return sleep(POLL_MS);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), QUIET_MS);
  try {
    // Only the first event matters, so EventSource's reconnecting would be in the way.
    const response = await fetch(stream, { signal: stop.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let heard = ""; !/^data:/m.test(heard); ) {
      const { done, value } = await reader.read();
      if (done) break;
      heard = heard.slice(-8) + value;
    }
  } catch {
    // Fetching the page will tell whether anything is wrong.
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}

// A block that copy.js has framed stands for itself.
const unframed = (node) => (node.classList?.contains("copyable") ? node.firstChild : node);
const alike = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;

// Changes only what differs, so that a selection and the focus stay where they are.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    const readers = name === "open" || name === "data-arrived";
    if (!fresh.hasAttribute(name) && !readers) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = [...old.childNodes];
  for (const wanted of [...fresh.childNodes]) {
    // Text and comments pair only in place, or the first line break would claim a later one.
    const among = wanted.nodeType === Node.ELEMENT_NODE ? unused : unused.slice(0, 1);
    const found = among.findIndex((node) => alike(unframed(node), wanted));
    if (found < 0) {
      if (wanted.matches?.("li[id]")) wanted.toggleAttribute("data-arrived");
      old.insertBefore(wanted, unused[0] ?? null);
    } else {
      for (const passed of unused.splice(0, found)) passed.remove();
      patch(unframed(unused.shift()), wanted);
    }
  }
  for (const left of unused) left.remove();
}

// Gives the reason that the page could not be brought up to date, if there is one.
async function refresh() {
  let response, page;
  try {
    response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return "The server does not answer.";
  }
  if (response.status === 401) return "Your key has been revoked, or you have signed out.";
  if (!region(page)) {
    return page.querySelector(".lede")?.textContent ?? `The server answers ${response.status}.`;
  }
  patch(region(document), region(page));
  document.title = page.title;
  currentAt = new Date();
  document.dispatchEvent(new Event("refreshed"));
}

function sayIfStale(cause) {
  const notice = document.querySelector("#stale");
  const time = `${currentAt.toISOString().slice(11, 19)} UTC`;
  const text = cause ? `This page is not current: it is as of ${time}. ${cause.trim()}` : "";
  if (notice.textContent !== text) notice.textContent = text;
  document.body.classList.toggle("stale", Boolean(cause));
  if (cause && !document.title.startsWith("Not current")) {
    document.title = `Not current: ${document.title}`;
  }
}

// Going back may bring a page out of the browser's memory, whatever its headers said.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !document.body.hasAttribute("data-signed-in")) return;
  document.body.replaceChildren();
  location.reload();
});

for (let cause; region(document)?.hasAttribute("data-live"); ) {
  const stream = cause ? "" : region(document).dataset.live;
  await cue(stream);
  while (document.hidden) await sleep(PAUSE_MS);
  cause = await refresh();
  sayIfStale(cause);
  if (stream) await sleep(PAUSE_MS);
}
