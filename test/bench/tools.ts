import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { TestEnvironment } from "../support/environment";
import { STEP_TIMEOUT_MS } from "../support/wait";

export const getMedian = values => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const formatMs = value => `${value < 10 ? value.toFixed(1) : Math.round(value)} ms`;
export const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export const WITH_EXTENSION = {};
export const WITHOUT_EXTENSION = { extension: null };
export const WITH_OMP_WAIT = { extension: null, retry: { waitForUsageReset: true } };

export async function withTestEnvironment(options, use) {
	const testEnv = new TestEnvironment(options);
	try {
		return await use(testEnv, testEnv.api);
	} finally {
		await testEnv.close();
	}
}

/** Limits concurrent omp starts to the core count, since each uses a whole core. */
export const limitToCores = pLimit(availableParallelism());
export const startRpc = (testEnv, ...args) => limitToCores(() => testEnv.startRpc(...args));

/** Measures with and without the extension alternately, so that drift in the machine's speed affects both equally. */
export function measureInterleaved(runs, measure, prepareBaseline = () => {}) {
	return withTestEnvironment({ realClock: true }, extensionEnv =>
		withTestEnvironment({ ...WITHOUT_EXTENSION, realClock: true }, async baselineEnv => {
			prepareBaseline(baselineEnv);
			const samples = [[], []];
			// The first round warms the caches.
			for (let run = 0; run <= runs; run++) {
				for (const i of run % 2 ? [0, 1] : [1, 0]) samples[i].push(await measure([extensionEnv, baselineEnv][i]));
			}
			return samples.map(values => values.slice(1));
		}),
	);
}

export async function measureTime(work) {
	const start = performance.now();
	await work();
	return performance.now() - start;
}

/** User and system time, of ended threads too. Linux counts it in hundredths of a second. */
export function readCpuSeconds(pid) {
	const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 13);
	return (Number(user) + Number(system)) / 100;
}

export const formatMb = bytes => `${Math.round(bytes / 1e6)} MB`;

/** Returns a size from /proc/<pid>/status, such as "VmRSS", in bytes. */
export function readMemoryBytes(pid, field) {
	return 1024 * readFileSync(`/proc/${pid}/status`, "utf8").match(new RegExp(`${field}:\\s+(\\d+)`))[1];
}

export const readResidentMb = pid => Math.round(readMemoryBytes(pid, "RssAnon") / 2 ** 20);

/** `--smoke` takes the smallest size of everything, to show that a benchmark runs. Its figures mean nothing. */
export const isSmoke = process.argv.includes("--smoke");
export const chooseSize = (fullSize, smokeSize = 1) => (isSmoke ? smokeSize : fullSize);

/** Resolves to "failed" if `measurement` rejects, so that the other measurements continue. */
export function catchFailure(measurement) {
	return measurement.catch(error => {
		console.error(error);
		process.exitCode = 1;
		return "failed";
	});
}

/** Longer than the 1 s interval at which omp's wait and this extension's read the wall clock. */
export const TICK_MS = 1150;
/** The seconds of a tick for which a process can be runnable, and count as idle. More ticks allow a multiple of it. */
const MAX_IDLE_SECONDS = 0.15;

/** Returns the main thread's seconds running and in the run queue. The latter tells a starved process from an idle one. */
function readSchedulerTimes(pid) {
	try {
		const [ran, queued] = readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ");
		return { ran: ran / 1e9, queued: queued / 1e9 };
	} catch {
		// The process has exited.
		return undefined;
	}
}

function sampleActivity(testEnv) {
	return {
		requestCount: testEnv.api.requests.length + testEnv.api.usageRequests.length,
		times: new Map(testEnv.listPids().map(pid => [pid, readSchedulerTimes(pid)])),
	};
}

/**
 * Waits for `tickCount` ticks with no request, in which each process of `testEnv` is idle. On a busy machine a spinner is
 * never idle, so a process also counts as idle after `tickCount` seconds of CPU time with no request.
 */
export async function waitForQuiescence(testEnv, tickCount = 1) {
	const deadline = performance.now() + STEP_TIMEOUT_MS;
	/** One sample for each tick since the last request. */
	let samples = [sampleActivity(testEnv)];
	function isIdle(pid) {
		const window = samples.slice(-1 - tickCount).map(({ times }) => times.get(pid));
		// The process has started or exited within the window.
		if (window.includes(undefined)) return false;
		const runnableSeconds = window.map(({ ran, queued }) => ran + queued);
		const busiestTickSeconds = Math.max(
			...runnableSeconds.slice(1).map((total, index) => total - runnableSeconds[index]),
		);
		const ranSinceRequest = window.at(-1).ran - (samples[0].times.get(pid)?.ran ?? 0);
		return busiestTickSeconds < MAX_IDLE_SECONDS * tickCount || ranSinceRequest > tickCount;
	}
	while (performance.now() < deadline) {
		await Bun.sleep(TICK_MS);
		const sample = sampleActivity(testEnv);
		samples = sample.requestCount > samples[0].requestCount ? [sample] : [...samples, sample];
		if (samples.length > tickCount && sample.times.keys().every(isIdle)) return;
	}
	throw new Error(`waitForQuiescence timed out after ${STEP_TIMEOUT_MS} ms`);
}

export const getPanePid = (testEnv, pane) => Number(testEnv.runTmux("display", "-p", "-t", pane, "#{pane_pid}"));

/** Starts omp in a tmux pane, and waits for its status line. */
export function openTerminal(testEnv, ...args) {
	return limitToCores(async () => {
		const terminal = testEnv.startTerminal([...testEnv.omp, ...args]);
		await terminal.waitForText(/Sonnet/);
		return terminal;
	});
}
