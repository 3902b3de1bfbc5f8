// Keeps `#live[data-live]` current by fetching the page again, so that only the server draws it.
// If the attribute names an event stream, its first event is the cue; if not, a timer is. The stream
// is closed in between, so an import of a million runs costs a reader one page a second at most.

const PAUSE_MS = 1000;
const POLL_MS = 2000;
const RETRY_MS = 5000;
// Even with no event, "2 min ago" grows old.
const STALE_MS = 60000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const region = (page) => page.querySelector("#live");

async function cue(stream) {
  if (!stream) return sleep(POLL_MS);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), STALE_MS);
  try {
    // Only the first event matters, so EventSource's reconnecting would be in the way.
    const response = await fetch(stream, { signal: stop.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let heard = ""; !/^data:/m.test(heard); ) {
      const { done, value } = await reader.read();
      if (done) return await sleep(RETRY_MS);
      heard = heard.slice(-8) + value;
    }
  } catch {
    if (!stop.signal.aborted) await sleep(RETRY_MS);
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}

// A hidden tab needs no news, and a reader who is using the region must not have it pulled away.
function mustWait() {
  const here = region(document);
  const selection = getSelection();
  return (
    document.hidden ||
    here.querySelector(":focus-visible") !== null ||
    (!selection.isCollapsed && here.contains(selection.anchorNode))
  );
}

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = region(page);
  for (const item of fresh.querySelectorAll("li[id]")) {
    item.classList.toggle("arrived", !document.getElementById(item.id));
  }
  region(document).replaceWith(fresh);
  document.title = page.title;
  document.dispatchEvent(new Event("refreshed"));
}

while (region(document)?.hasAttribute("data-live")) {
  const stream = region(document).dataset.live;
  await cue(stream);
  while (mustWait()) await sleep(PAUSE_MS);
  await refresh().then(
    () => sleep(stream ? PAUSE_MS : 0),
    () => sleep(RETRY_MS),
  );
}
