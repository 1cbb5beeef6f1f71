// Talking to the server. The key goes in a header, which no other site can make a browser send.

const KEY = "key";
export const RETRY_MS = 1000;
// The server writes a line at least every ten seconds.
const SILENCE_MS = 30000;

export const LOST = {
  message: "the dashboard's server does not answer",
  fix: "see that it, or the port-forward, still runs",
};

export function keepKey(key) {
  if (key) localStorage.setItem(KEY, key);
  else localStorage.removeItem(KEY);
}

function send(path, options = {}) {
  const headers = {
    Authorization: `Bearer ${encodeURIComponent(localStorage.getItem(KEY) ?? "")}`,
  };
  return fetch(`/api/${path}`, { ...options, headers });
}

// Gives the answer, which has a `problem` if it is a refusal.
export async function ask(method, path, body) {
  try {
    const response = await send(path, { method, body: body && JSON.stringify(body) });
    return await response.json();
  } catch {
    return { problem: LOST };
  }
}

// Calls `heard` with each state of a view, across lost connections, until `signal` aborts.
export async function follow(path, signal, heard) {
  while (!signal.aborted) {
    const silence = new AbortController();
    let timer;
    const alive = () => {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    };
    try {
      alive();
      const response = await send(path, { signal: AbortSignal.any([signal, silence.signal]) });
      if (!response.ok) return heard(await response.json());
      for await (const line of linesOf(response)) {
        alive();
        if (line) heard(JSON.parse(line));
      }
    } catch (error) {
      if (!signal.aborted) heard({ outage: LOST });
      if (!["AbortError", "TypeError"].includes(error.name)) console.error(error);
    } finally {
      clearTimeout(timer);
      silence.abort();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (partial + value).split("\n");
    partial = lines.pop();
    yield* lines;
  }
}
