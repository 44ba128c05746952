// Measures the processes that `up` leaves running: a real omp's supervisor, and the task runner.
// BENCH_TASK_COUNT sets how many tasks the runner works through.

import { readdirSync, readFileSync } from "node:fs";
import { SECOND } from "../../time";
import { configureGitRepositories, listTasks, parseTaskRequest } from "../support/backlog";
import { createBashCall } from "../support/launching";
import { waitUntil } from "../support/wait";
import {
	chooseSize,
	formatMb,
	formatMs,
	getMedian,
	getPanePid,
	printRow,
	readMemoryBytes,
	withTestEnvironment,
} from "./tools";

const TASK_COUNT = chooseSize(Number(process.env.BENCH_TASK_COUNT ?? 12));
const IDLE_SECONDS = chooseSize(20);

/** Returns the CPU time of the process's threads. /proc/<pid>/stat would round it to 10 ms. */
function readCpuMs(pid) {
	const readNanoseconds = thread => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
	return readdirSync(`/proc/${pid}/task`).reduce((total, thread) => total + readNanoseconds(thread) / 1e6, 0);
}

/** The rest of the resident memory is mostly Bun's executable, which every Bun process shares. */
function formatMemory(pid) {
	return `${formatMb(readMemoryBytes(pid, "VmRSS"))} resident (${formatMb(readMemoryBytes(pid, "RssAnon"))} private)`;
}

async function runUp(testEnv) {
	const { code, stderr } = await testEnv.runCli("up");
	if (code !== 0) throw new Error(`up failed: ${stderr}`);
}

async function measureSupervisor(testEnv) {
	configureGitRepositories(testEnv, { billing: { prompt: "Fix the rounding" } });
	await runUp(testEnv);
	const { tmux } = await testEnv.waitForSession(({ outcome }) => outcome?.kind === "finished");
	const pid = getPanePid(testEnv, tmux.pane);
	const cpuMs = readCpuMs(pid);
	await Bun.sleep(IDLE_SECONDS * SECOND);
	const cpuText = `${formatMs(Math.max(0, readCpuMs(pid) - cpuMs))} of CPU in ${IDLE_SECONDS} s`;
	printRow("An idle omp's supervisor", cpuText, formatMemory(pid));
}

/** The runner's pane holds a shell, which restarts the runner after a crash. */
function getRunnerPid(testEnv) {
	const shellPid = getPanePid(testEnv, "=omp-task-runner:");
	return Number.parseInt(readFileSync(`/proc/${shellPid}/task/${shellPid}/children`, "utf8"), 10);
}

/** Each task writes one file. A further task keeps the runner alive after the last one that is measured. */
async function measureRunner(testEnv, api) {
	configureGitRepositories(testEnv, { billing: {} });
	const titles = Array.from({ length: TASK_COUNT + 1 }, (_, index) => `Write report ${index}.`);
	await testEnv.runCli("task", "add", "billing", "--file", testEnv.write("tasks.md", `- ${titles.join("\n- ")}`));
	/** For each task: the runner at its first request, and the times of its first and last request. */
	const samples = [];
	api.reply = request => {
		const { titles: found, toolCallCount } = parseTaskRequest(request, titles);
		const index = titles.indexOf(found[0]);
		const pid = getRunnerPid(testEnv);
		samples[index] ??= { firstRequestAt: request.at, memory: formatMemory(pid), cpuMs: readCpuMs(pid) };
		samples[index].lastRequestAt = Date.now();
		return toolCallCount === 0 ? [createBashCall(`echo ${index} > report.txt`)] : ["The report is written."];
	};
	await runUp(testEnv);
	for (const index of titles.keys()) await waitUntil(() => samples[index]);

	const tasks = await listTasks(testEnv);
	if (tasks.slice(0, -1).some(({ state }) => state !== "done")) throw new Error("A task did not end as done.");
	const formatDelays = getTime => {
		const delays = samples.slice(0, -1).map(({ lastRequestAt }, index) => getTime(index + 1) - lastRequestAt);
		return `${formatMs(getMedian(delays))} (at most ${formatMs(Math.max(...delays))})`;
	};
	printRow(
		`From a task's last response, over ${TASK_COUNT} tasks`,
		`${formatDelays(index => Date.parse(tasks[index].startedAt))} to the next one's start`,
		`${formatDelays(index => samples[index].firstRequestAt)} to its first request`,
	);
	printRow(
		`The task runner, at ${formatMs((samples.at(-1).cpuMs - samples[0].cpuMs) / TASK_COUNT)} of CPU for each task`,
		`${samples[1].memory} after task 1`,
		`${samples.at(-1).memory} after task ${TASK_COUNT}`,
	);
}

export async function benchmarkLaunch() {
	await withTestEnvironment({ realClock: true }, measureSupervisor);
	await withTestEnvironment({ realClock: true }, measureRunner);
}
