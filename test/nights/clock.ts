// Simulated time: the true time, the machine's wall clock, and timers that do not run during a suspend.

export const START_TIME = Date.UTC(2030, 0, 1, 22);

export class Clock {
	now = START_TIME;
	suspendedUntil = 0;
	#timers = [];

	/** `offset` is how far the wall clock is ahead. */
	constructor(public offset: number) {}

	get wall() {
		return this.now + this.offset;
	}

	scheduleAt(at, action) {
		const timer = { at: Math.max(at, this.now), action };
		this.#timers.splice(this.#timers.findLastIndex(other => other.at <= timer.at) + 1, 0, timer);
		return timer;
	}

	scheduleAfter(ms, action) {
		return this.scheduleAt(this.now + ms, action);
	}

	clear(timer) {
		const index = this.#timers.indexOf(timer);
		if (index >= 0) this.#timers.splice(index, 1);
	}

	/** Runs the timers that are due by `end`, and calls `check` before and after each. */
	async runUntil(end, check) {
		while (this.#timers[0]?.at <= end) {
			const { at, action } = this.#timers.shift();
			this.now = Math.max(at, this.suspendedUntil);
			check();
			const result = action();
			if (result instanceof Promise) await result;
			check();
		}
	}
}
