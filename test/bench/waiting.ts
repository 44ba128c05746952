// Measures the CPU, memory and usage requests of a wait.

import { join } from "node:path";
import pLimit from "p-limit";
import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";
import {
	catchFailure,
	chooseSize,
	getPanePid,
	printRow,
	readCpuSeconds,
	readResidentMb,
	startRpc,
	TICK_MS,
	WITH_EXTENSION,
	WITH_OMP_WAIT,
	WITHOUT_EXTENSION,
	waitForQuiescence,
	withTestEnvironment,
} from "./tools";

const WEEKLY = [7.5 * DAY, { window: "7d" }];
/** Many omps start at once here. */
const START_TIMEOUT_MS = 3 * MINUTE;

/** On a machine that is overloaded, omp launches only some of 32 subagents, with or without the extension. */
const startLimiter = pLimit(1);

/** Starts one omp at a time, and returns once all have started. */
async function runThrottled(start) {
	const started = await startLimiter(start);
	await waitUntil(() => startLimiter.activeCount + startLimiter.pendingCount === 0, 10 * START_TIMEOUT_MS);
	return started;
}

/** Starts omp in tmux, and returns its pid once the main agent or every subagent has hit the limit. */
async function startBlockedTerminal(testEnv, subagents) {
	const { api } = testEnv;
	const delegation = subagents > 0 ? delegateToSubagents(testEnv, subagents, ...WEEKLY) : undefined;
	if (!delegation) api.limit(...WEEKLY);
	const { pane, screen } = testEnv.startTerminal([...testEnv.omp, TASK]);
	const countRejected = () => (delegation ? delegation.findFirstRequests(api.rejected).length : api.rejected.length);
	await waitUntil(() => countRejected() >= Math.max(1, subagents), START_TIMEOUT_MS).catch(() => {
		throw new Error([`Only ${countRejected()} agents hit the limit.`, screen(), ...testEnv.readLogLines()].join("\n"));
	});
	return getPanePid(testEnv, pane);
}

/** Returns a response that sends its first event and then only pings. */
function createStalledResponse() {
	async function* generateEvents() {
		yield (await anthropic.createResponse([]).text()).split(/(?<=\n\n)/)[0];
		for (;;) yield await Bun.sleep(20 * SECOND).then(() => 'event: ping\ndata: {"type":"ping"}\n\n');
	}
	return new Response(generateEvents, { headers: { "content-type": "text/event-stream" } });
}

/** Starts `subagents` whose responses stall. With no limit, omp's only work is then to draw their progress. */
async function startStalledTerminal(testEnv, subagents) {
	const { api } = testEnv;
	const delegation = delegateToSubagents(testEnv, subagents, HOUR, { rejectsRequests: false });
	api.intercept = ({ body, byAgent }) => (byAgent && !body.includes(TASK) ? createStalledResponse() : undefined);
	const { pane } = testEnv.startTerminal([...testEnv.omp, TASK]);
	await waitUntil(() => delegation.findFirstRequests(api.succeeded).length === subagents, START_TIMEOUT_MS);
	return getPanePid(testEnv, pane);
}

/** Returns the percentage of a core that `pid` uses, once omp's work after its start has ended. */
async function measureCpuPercent(pid) {
	const seconds = chooseSize(50, 3);
	await Bun.sleep(chooseSize(45, 3) * SECOND);
	const before = readCpuSeconds(pid);
	await Bun.sleep(seconds * SECOND);
	return ((readCpuSeconds(pid) - before) / seconds) * 100;
}

async function measureWeekMemory(testEnv, pid) {
	const stepsInDay = chooseSize(2);
	const readings = [];
	for (let day = 1; day <= 7; day++) {
		for (let step = 0; step < stepsInDay; step++) {
			testEnv.advanceClock(DAY / stepsInDay);
			await Bun.sleep(TICK_MS);
		}
		if (day % 3 === 1) readings.push(readResidentMb(pid));
	}
	return `${readings.join(", ")} MB`;
}

/** Resolves to "failed" if the measurement fails. */
function measureCost(subject, subagents, startTerminal = startBlockedTerminal) {
	// With a shifted clock, a test environment turns off the JIT compiler and omp's daemon by default.
	const options = { ...subject, daemon: true, env: { BUN_JSC_useBaselineJIT: "1" } };
	const cost = withTestEnvironment(options, async testEnv => {
		const pid = await runThrottled(() => startTerminal(testEnv, subagents));
		const cpuPercent = await measureCpuPercent(pid);
		return { cpuPercent, memory: await measureWeekMemory(testEnv, pid) };
	});
	return catchFailure(cost);
}

const formatCpu = percent => (Number.isFinite(percent) ? `${percent.toFixed(2)}% of a core` : "failed");

/** The baseline is the same agents at the same limit, in omp's own wait. */
async function compareWaitCost(name, subagents, ...otherBaselines) {
	const [cost, ...baselines] = await Promise.all([
		measureCost(WITH_EXTENSION, subagents),
		measureCost(WITH_OMP_WAIT, subagents),
		...otherBaselines.map(({ start }) => measureCost(WITHOUT_EXTENSION, subagents, start)),
	]);
	const baselineNames = ["in its own wait", ...otherBaselines.map(({ name }) => name)];
	printRow(`${name} waiting`, formatCpu(cost.cpuPercent), "", cost.memory);
	for (const [index, { cpuPercent, memory }] of baselines.entries()) {
		const added = formatCpu(cost.cpuPercent - cpuPercent);
		printRow(`${name}, omp alone, ${baselineNames[index]}`, formatCpu(cpuPercent), added, memory);
	}
}

export async function benchmarkCpu() {
	const subagents = chooseSize(32, 2);
	printRow("omp in tmux", "CPU", "Added by the extension", "Memory on days 1, 4 and 7");
	await Promise.all([
		compareWaitCost(`${subagents} subagents`, subagents, {
			name: "with stalled responses",
			start: startStalledTerminal,
		}),
		compareWaitCost("The main session", 0, { name: "idle after the rejection", start: startBlockedTerminal }),
	]);
}

async function openIdleTerminal(testEnv) {
	const preload = ["--preload", join(import.meta.dirname, "long-timers.ts")];
	testEnv.startTerminal(testEnv.omp.toSpliced(-1, 0, ...preload));
	await waitUntil(() => testEnv.api.usageRequests.length, START_TIMEOUT_MS);
}

function countRequests(subject, count) {
	return withTestEnvironment(subject, async (testEnv, api) => {
		await openIdleTerminal(testEnv);
		const sessions = [];
		while (sessions.length < count) sessions.push(await startRpc(testEnv));
		const atStart = api.usageRequests.length;
		api.limit(...WEEKLY);
		for (const omp of sessions) {
			omp.prompt(TASK);
			await waitUntil(() => omp.frames.some(frame => frame.type === "agent_end"));
			if (subject === WITH_EXTENSION) await omp.waitForCountdown();
		}
		await waitForQuiescence(testEnv);
		const afterRejections = api.usageRequests.length;
		// The step divides the 5 minutes of omp's own poll.
		const [end, step] = [api.now() + HOUR, chooseSize(75 * SECOND, 5 * MINUTE)];
		while (api.now() < end) {
			testEnv.advanceClockTo(Math.min(end, api.now() + step));
			await Bun.sleep(TICK_MS);
		}
		return { atRejections: afterRejections - atStart, inHour: api.usageRequests.length - afterRejections };
	});
}

async function compareRequests(count) {
	const counts = await Promise.all(
		[WITH_EXTENSION, WITHOUT_EXTENSION].map(subject => catchFailure(countRequests(subject, count))),
	);
	const [withExtension, withoutExtension] = counts.map(({ atRejections, inHour }) => atRejections + inHour);
	const formatCounts = result => (result === "failed" ? result : `${result.atRejections}, then ${result.inHour}`);
	const addedPercent = Math.round((withExtension / withoutExtension - 1) * 100);
	printRow(`One idle terminal and ${count} rejected`, ...counts.map(formatCounts), `${addedPercent}%`);
}

export async function benchmarkRequests() {
	printRow("Usage requests at the rejections, then in an hour", "With the extension", "Without", "Added");
	await Promise.all(chooseSize([1, 10], [1]).map(compareRequests));
}
