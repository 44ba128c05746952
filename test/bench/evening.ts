// Counts the tasks that are done by morning in the evening of nine tasks, as a backlog and in omp's own `/queue`. Every
// subject gets the same faults at the same times, and is judged by the files that its tasks leave.

import { HOUR, MINUTE } from "../../time";
import { configureGitRepositories } from "../support/backlog";
import { listRunningOmps } from "../support/launching";
import { CHECK_INSTRUCTION, getResultFile, REPOSITORIES, stageFaults, TASKS } from "../support/nine-tasks";
import { waitUntil } from "../support/wait";
import { OMP_RETRIES, selectSubjects } from "./subjects";
import {
	catchFailure,
	getPanePid,
	isSmoke,
	openTerminal,
	printRow,
	waitForQuiescence,
	withTestEnvironment,
} from "./tools";

/** Longer than the 5 s in which the task runner starts the next task. */
const QUIET_TICK_COUNT = 5;
/** Longer than omp's default retries last. */
const OUTAGE_MS = 20 * MINUTE;

/** Gives the tasks to `task add`, and runs `up`. */
async function startBacklog(testEnv) {
	async function runCommand(...args) {
		const { code, stderr } = await testEnv.runCli(...args);
		if (code !== 0) throw new Error(`"${args.join(" ")}" exited with code ${code}: ${stderr}`);
	}
	for (const { repository, title, after } of TASKS) {
		await runCommand("task", "add", repository, title, ...(after ? ["--after", `${after}`] : []));
	}
	await runCommand("up");
	async function getDocsPid() {
		const { id } = await testEnv.waitForSession(({ name }) => name === "docs-task-7");
		return (await listRunningOmps(testEnv)).find(omp => omp.id === id).pid;
	}
	return { getDocsPid, boot: () => runCommand("up") };
}

/** Starts an omp on each repository's first task, and gives it the others with `/queue`. */
async function startQueues(testEnv, checkouts) {
	const { api } = testEnv;
	const allQueued = Promise.withResolvers();
	const sessions = [];
	for (const [index, [name, { check }]] of Object.entries(REPOSITORIES).entries()) {
		const [firstPrompt, ...queuedPrompts] = TASKS.filter(({ repository }) => repository === name).map(({ title }) =>
			check ? `${title}. ${CHECK_INSTRUCTION}` : title,
		);
		const session = { id: crypto.randomUUID(), args: ["--cwd", checkouts[index]] };
		const requestReceived = Promise.withResolvers();
		api.intercept = ({ body }) => {
			if (body.includes(firstPrompt)) requestReceived.resolve();
			return allQueued.promise;
		};
		const terminal = await openTerminal(testEnv, ...session.args, "--session-id", session.id, firstPrompt);
		await requestReceived.promise;
		for (const [queueIndex, prompt] of queuedPrompts.entries()) {
			await terminal.submit(`/queue ${prompt}`);
			await terminal.waitForText(new RegExp(`After yield\\W+${queueIndex + 1}`));
		}
		sessions.push({ ...session, pid: getPanePid(testEnv, terminal.pane) });
	}
	allQueued.resolve();
	return {
		getDocsPid: () => sessions.at(-1).pid,
		boot: () => Promise.all(sessions.map(({ id, args }) => openTerminal(testEnv, ...args, "--restore", id))),
	};
}

/** Returns each task's result from its file, which can be in a checkout or a worktree. */
function readResults(testEnv) {
	return TASKS.map(({ id }) => {
		const files = new Bun.Glob(`**/${getResultFile(id)}`).scanSync({ cwd: testEnv.home, dot: true });
		const results = [...files].map(file => testEnv.read(file).trim());
		return results.includes("complete") ? "complete" : (results[0] ?? "not started");
	});
}

function runEvening(subject, losesProcesses) {
	return withTestEnvironment({ ...subject, retry: { ...OMP_RETRIES, ...subject.retry } }, async (testEnv, api) => {
		const settle = () => waitForQuiescence(testEnv, QUIET_TICK_COUNT);
		function settleAt(time) {
			testEnv.advanceClockTo(time);
			return settle();
		}
		const checkouts = configureGitRepositories(testEnv, REPOSITORIES);
		const { faults, pendingIds, startSearch, startLimit } = stageFaults(testEnv, subject.outageHeaders);
		if (!losesProcesses) faults.hangingIds.clear();
		const morning = api.now() + 8 * HOUR;
		const { getDocsPid, boot } = await (subject.extension === null ? startQueues : startBacklog)(testEnv, checkouts);
		startSearch();

		if (losesProcesses) {
			await waitUntil(() => pendingIds.has(7));
			await settle();
			process.kill(await getDocsPid(), "SIGKILL");
		}
		await settle();
		faults.isOutage = false;
		await settleAt(api.now() + OUTAGE_MS);

		const resetAt = startLimit(2 * HOUR);
		await settle();
		if (losesProcesses) {
			await testEnv.killTmux();
			// No later reboot would end the response.
			faults.hangingIds.clear();
			await boot();
			await settle();
		}
		for (const time of [resetAt + MINUTE, resetAt + HOUR, morning]) await settleAt(time);
		return readResults(testEnv);
	});
}

function formatDoneCount(results) {
	return results === "failed" ? results : results.filter(result => result === "complete").length;
}

export async function benchmarkEvening() {
	const subjects = selectSubjects();
	const runEvenings = losesProcesses =>
		Promise.all(Object.values(subjects).map(subject => catchFailure(runEvening(subject, losesProcesses))));
	printRow("Task", ...Object.keys(subjects));
	const evenings = await runEvenings(true);
	for (const [index, { id, fault, isImpossible }] of TASKS.entries()) {
		const results = evenings.map(results => (results === "failed" ? results : results[index]));
		printRow(`${id}: ${fault}${isImpossible ? " (not possible)" : ""}`, ...results);
	}
	const possibleCount = TASKS.filter(({ isImpossible }) => !isImpossible).length;
	printRow(`Done by morning, of ${possibleCount} possible`, ...evenings.map(formatDoneCount));
	if (isSmoke) return;
	printRow("The same with no crash and no reboot", ...(await runEvenings(false)).map(formatDoneCount));
}
