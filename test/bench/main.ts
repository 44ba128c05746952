// npm run bench [-- names] [--smoke]: measures the figures in docs/figures.md. It needs Linux, tmux and Chromium.

import { cpus } from "node:os";
import { join } from "node:path";
import { SECOND } from "../../time";
import { OMP_CLI } from "../support/environment";
import { isSmoke, measureTime } from "./tools";

/** The module and function of each benchmark. Each is loaded on demand, so that a broken one does not stop the others. */
const BENCHMARKS = {
	nights: ["./nights", "benchmarkNights"],
	evening: ["./evening", "benchmarkEvening"],
	tokens: ["./tokens", "benchmarkTokens"],
	lag: ["./lag", "benchmarkLag"],
	start: ["./overhead", "benchmarkStart"],
	turns: ["./turns", "benchmarkTurns"],
	cpu: ["./waiting", "benchmarkCpu"],
	requests: ["./waiting", "benchmarkRequests"],
	status: ["./status", "benchmarkStatus"],
	history: ["./history", "benchmarkHistory"],
	tasks: ["./task-listing", "benchmarkTaskListing"],
	launch: ["./launch", "benchmarkLaunch"],
	dashboard: ["./dashboard", "benchmarkDashboard"],
};

/** Runs one benchmark in its own process, so that its memory use does not affect the next. */
async function runInChildProcess(name) {
	const command = [process.execPath, import.meta.path, name, ...(isSmoke ? ["--smoke"] : [])];
	const child = Bun.spawn(command, { stdout: "inherit" });
	const seconds = Math.round((await measureTime(() => child.exited)) / SECOND);
	console.log(`${name} ${child.exitCode === 0 ? "took" : "failed after"} ${seconds} s\n`);
	if (child.exitCode !== 0) process.exitCode = 1;
}

const requestedNames = process.argv.slice(2).filter(word => word !== "--smoke");
const names = requestedNames.length > 0 ? requestedNames : Object.keys(BENCHMARKS);
if (names.some(name => !Object.hasOwn(BENCHMARKS, name))) {
	console.error(`The benchmarks are: ${Object.keys(BENCHMARKS).join(", ")}`);
	process.exit(2);
}

if (names.length === 1) {
	const [modulePath, functionName] = BENCHMARKS[names[0]];
	await (await import(modulePath))[functionName]();
	process.exit();
}
const { version } = await Bun.file(join(OMP_CLI, "../../package.json")).json();
console.log(`${cpus().length} × ${cpus()[0].model}, Bun ${Bun.version}, omp ${version}\n`);
for (const name of names) await runInChildProcess(name);
