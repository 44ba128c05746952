import { AsyncLocalStorage } from "node:async_hooks";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { MINUTE, SECOND } from "../../time";

/** The timeout of one step of a test. It only has to detect a hang, so it allows for a slow and busy machine. */
export const STEP_TIMEOUT_MS = 3 * MINUTE;

const MIN_POLL_INTERVAL_MS = 40;
const MAX_POLL_INTERVAL_MS = 2 * SECOND;
/** The ratio of sleep to check time, so that a check which starts a process leaves the CPU to the omp under test. */
const POLL_INTERVAL_FACTOR = 4;

/** Polls until `check` returns a truthy value, and returns that value. Throws after `timeoutMs`. */
export async function waitUntil(check, timeoutMs = STEP_TIMEOUT_MS) {
	const deadline = performance.now() + timeoutMs;
	for (;;) {
		const startedAt = performance.now();
		const result = await check();
		if (result) return result;
		// A check that started in time can have read a stale state, so only one that started late is final.
		if (startedAt > deadline) throw new Error(`waitUntil timed out after ${timeoutMs} ms: ${check}`);
		const intervalMs = (performance.now() - startedAt) * POLL_INTERVAL_FACTOR;
		await Bun.sleep(Math.min(Math.max(intervalMs, MIN_POLL_INTERVAL_MS), MAX_POLL_INTERVAL_MS));
	}
}

/** The `tickProbeDirectory` of the running scenario's environment. */
export const currentProbeDirectory = new AsyncLocalStorage();

/** Resolves when the probe has responded, or its process has exited. */
async function queryTickProbe(path) {
	const socket = connect(path).setTimeout(STEP_TIMEOUT_MS, () => socket.destroy(new Error(`${path} did not respond`)));
	await text(socket).catch(error => {
		if (!error.code) throw error;
	});
}

/**
 * Waits until the extension has ticked in each running omp, or has shown that it has no tick scheduled, and that omp is idle
 * again. Use it before an assertion that nothing more happens. See tick-probe.ts.
 */
export async function waitForTicks(probeDirectory = currentProbeDirectory.getStore()) {
	const names = readdirSync(probeDirectory);
	if (names.length === 0) throw new Error(`waitForTicks found no probe in ${probeDirectory}: no omp has been started`);
	await Promise.all(names.map(name => queryTickProbe(join(probeDirectory, name))));
}
