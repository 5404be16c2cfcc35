// Work that takes time: it shows that it is under way, and only the newest of its kind counts.

// Returns `run(task)`, which aborts the task before it. A task gets an AbortSignal, and checks it
// before it changes the page. `busy` is marked while one runs, and `alert` says why one failed.
export function newestOnly({ busy, alert }) {
  let controller;
  return async (task, { quietly = false } = {}) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    busy.ariaBusy = String(!quietly);
    if (!quietly) alert.textContent = "";
    const fault = await task(signal).then(() => "", (error) => error.message);
    if (signal.aborted) return;
    busy.ariaBusy = "false";
    alert.textContent = fault;
  };
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Each step starts only after the last has ended, so a slow server gets no pile of requests.
export async function repeat(signal, seconds, step) {
  while (!signal.aborted) {
    await step();
    await pause(seconds);
  }
}
