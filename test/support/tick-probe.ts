// Preloaded into omp. It listens on a socket in TICK_PROBE_DIRECTORY, and responds to each connection once the extension
// has ticked and omp has finished the work that those ticks started. See `waitForTicks`.

import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { Ticker } from "../../extension/ticker";

/** A queued prompt or a deferred attempt is sent by the third tick after its cause. */
const TICK_COUNT = 3;
/** With no ticker, a timer this long fires after omp's own wait has read the clock, and after omp's longest retry delay. */
const OMP_TIMER_DELAY_MS = 1600;
const SAMPLE_INTERVAL_MS = 150;
/** A sample is idle if its CPU time and its timer's delay add up to less. The delay reveals a starved process. */
const MAX_IDLE_SAMPLE_COST_MS = 40;
/** A spinner keeps omp busy without end, so after the session has started this much CPU time counts as idle too. */
const MAX_CPU_TIME_MS = 500;

const instrumentedTickers = new WeakSet();
const tickEvents = new EventTarget();
let hasSessionStarted = false;

function instrumentTickers() {
	const { schedule, stop } = Ticker.prototype;
	Ticker.prototype.schedule = function (maxDelayMs) {
		if (!instrumentedTickers.has(this)) {
			const { onTick } = this;
			this.onTick = rollbackMs => {
				onTick(rollbackMs);
				tickEvents.dispatchEvent(new Event("tick"));
			};
			instrumentedTickers.add(this);
		}
		hasSessionStarted = true;
		schedule.call(this, maxDelayMs);
	};
	Ticker.prototype.stop = function () {
		hasSessionStarted = true;
		stop.call(this);
	};
}

/** Resolves to false if no tick is scheduled. Timers fire in order, so a slow machine cannot cause that result. */
function waitForTick() {
	const timeout = Bun.sleep(OMP_TIMER_DELAY_MS).then(() => false);
	return Promise.race([once(tickEvents, "tick").then(() => true), timeout]);
}

async function waitForIdleProcess() {
	for (let cpuTimeMs = 0; cpuTimeMs < MAX_CPU_TIME_MS;) {
		const [startedAt, startUsage] = [performance.now(), process.cpuUsage()];
		await Bun.sleep(SAMPLE_INTERVAL_MS);
		const { user, system } = process.cpuUsage(startUsage);
		const sampleCpuMs = (user + system) / 1000;
		if (sampleCpuMs + performance.now() - startedAt - SAMPLE_INTERVAL_MS < MAX_IDLE_SAMPLE_COST_MS) return;
		if (hasSessionStarted) cpuTimeMs += sampleCpuMs;
	}
}

async function handleConnection(socket) {
	socket.unref().on("error", () => socket.destroy());
	if (!hasSessionStarted) await waitForIdleProcess();
	for (let count = 0; count < TICK_COUNT && (await waitForTick()); count++);
	await waitForIdleProcess();
	socket.end("ticked");
}

// omp's child processes and worker threads inherit the preload.
if (Bun.isMainThread && process.argv[1].endsWith("cli.js") && !process.argv[2]?.startsWith("__omp_worker")) {
	instrumentTickers();
	createServer(handleConnection)
		.listen(join(process.env.TICK_PROBE_DIRECTORY, crypto.randomUUID().slice(0, 8)))
		.unref();
}
