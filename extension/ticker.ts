// A timer that ticks at least once a second while it is needed. One long timer would not count a system suspend.

import { SECOND } from "../time";
import type { Host } from "./omp/host";

const MAX_TICK_INTERVAL_MS = SECOND;

export class Ticker {
	#nextTick?: { timer: Timer; dueAt: number };

	/** `rollbackMs` is how far the wall clock went backwards since the tick was scheduled, or 0. */
	constructor(
		private readonly host: Host,
		private readonly onTick: (rollbackMs: number) => void,
	) {}

	/** Ensures a tick within `maxDelayMs`, and within `MAX_TICK_INTERVAL_MS`. */
	schedule(maxDelayMs = MAX_TICK_INTERVAL_MS): void {
		const [wallTime, monotonicTime] = [Date.now(), performance.now()];
		const delayMs = Math.max(0, Math.min(maxDelayMs, MAX_TICK_INTERVAL_MS));
		if (this.#nextTick && this.#nextTick.dueAt <= monotonicTime + delayMs) return;
		this.stop();
		const runTick = () => {
			this.#nextTick = undefined;
			// Scheduled first, so that an exception in this tick cannot stop the next.
			this.schedule();
			const rollbackMs = performance.now() - monotonicTime - (Date.now() - wallTime);
			this.onTick(rollbackMs > SECOND ? Math.round(rollbackMs) : 0);
		};
		this.#nextTick = { timer: this.host.ctx.setTimeout(runTick, delayMs), dueAt: monotonicTime + delayMs };
	}

	stop(): void {
		if (this.#nextTick) this.host.ctx.clearTimer(this.#nextTick.timer);
		this.#nextTick = undefined;
	}
}
