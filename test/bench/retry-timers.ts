// Preloaded into omp after clock.ts. Makes the monotonic clock and `scheduler.wait` follow the shifted wall clock, so
// that omp's retry backoff elapses when the benchmark advances the clock.

import { scheduler } from "node:timers/promises";

const POLL_INTERVAL_MS = 250;
const realWait = scheduler.wait.bind(scheduler);
const timeOrigin = Date.now() - performance.now();

performance.now = () => Date.now() - timeOrigin;

scheduler.wait = async (delayMs, options) => {
	const deadline = Date.now() + delayMs;
	do await realWait(Math.max(0, Math.min(deadline - Date.now(), POLL_INTERVAL_MS)), options);
	while (Date.now() < deadline);
};
