// Preloaded into a terminal after clock.ts. Makes timeouts of a minute or more follow the shifted clock, so that
// omp's poll of the usage report fires when the benchmark advances the clock.

import { MINUTE } from "../../time";

const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = globalThis;
const pending = new Map();

function fireTimer(timer) {
	const { run } = pending.get(timer);
	clearTimeout(timer);
	run();
}

globalThis.setTimeout = (callback, delay, ...args) => {
	if (!(delay >= MINUTE)) return realSetTimeout(callback, delay, ...args);
	const timer = realSetTimeout(() => fireTimer(timer), delay);
	pending.set(timer, { dueAt: Date.now() + delay, run: () => callback(...args) });
	return timer;
};

globalThis.clearTimeout = timer => {
	pending.delete(timer);
	realClearTimeout(timer);
};

setInterval(() => {
	for (const [timer, { dueAt }] of pending) if (Date.now() >= dueAt) fireTimer(timer);
}, 50).unref();
