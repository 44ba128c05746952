// Measures `task list`, `report` and the dashboard with a large backlog. Each finished task has a record and a session file.

import { DAY, HOUR, SECOND } from "../../time";
import { startDashboard, withPage } from "../support/dashboard";
import { writeTasks } from "./history-fixtures";
import { measureCommand } from "./measure-command";
import {
	chooseSize,
	formatMb,
	formatMs,
	getMedian,
	measureTime,
	printRow,
	readCpuSeconds,
	readMemoryBytes,
	withTestEnvironment,
} from "./tools";

/** With the shorter period, every task is in the report, and every session has a card. */
const CASES = [
	{ count: 1000, periodMs: 14 * DAY, label: "over 14 days" },
	{ count: 1000, periodMs: 20 * HOUR, label: "in one day" },
	{ count: 10_000, periodMs: 20 * HOUR, label: "in one day" },
];

/** Loads the page until a frame has shown both a task's row and a session's card. */
async function loadPage(page, url) {
	await page.goto(String(url), { waitUntil: "commit" });
	await page.waitForFunction(() => document.querySelector(".report li") && document.querySelector("article"));
	await page.evaluate(() => new Promise(requestAnimationFrame));
}

/** Returns table cells for the first load from a new server, and for the median of the next loads. */
async function measureDashboard(testEnv, page) {
	const { server, url } = await startDashboard(testEnv);
	const { pid } = server.process;
	const loads = [];
	while (loads.length <= chooseSize(3)) {
		const cpuSeconds = readCpuSeconds(pid);
		const wallMs = await measureTime(() => loadPage(page, url));
		loads.push({ wallMs, cpuMs: (readCpuSeconds(pid) - cpuSeconds) * SECOND });
		await page.goto("about:blank");
	}
	const [first, ...later] = loads;
	const formatLoads = name => `${formatMs(getMedian(later.map(load => load[name])))} (first ${formatMs(first[name])})`;
	const peakBytes = readMemoryBytes(pid, "VmHWM");
	return [formatLoads("wallMs"), `${formatLoads("cpuMs")} of server CPU`, `${formatMb(peakBytes)} at peak`, ""];
}

export async function benchmarkTaskListing() {
	for (const { label, ...tasks } of chooseSize(CASES, [{ ...CASES[1], count: 10 }])) {
		await withTestEnvironment({ realClock: true }, async testEnv => {
			writeTasks(testEnv, tasks);
			const suffix = `${tasks.count} tasks ${label}`;
			for (const command of ["task list", "report"]) {
				printRow(`\`${command}\`, ${suffix}`, ...(await measureCommand(testEnv, command.split(" "))));
			}
			const cells = await withPage("about:blank", page => measureDashboard(testEnv, page));
			printRow(`Dashboard, ${suffix}`, ...cells);
		});
	}
}
