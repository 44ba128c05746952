// The process that a launched tmux pane runs: `supervisor.ts <path of tmux> <buffer name>`. It runs omp as its child, and
// starts it again after a crash. It stays in memory, so everything else is in exit-handler.ts, a short-lived process.
// omp shares its process group, so resizes, Ctrl-C and Ctrl-Z reach omp directly from the terminal.

import { join } from "node:path";
import { getErrorMessage } from "../errors";
import { getScriptCommand } from "./script";
import {
	type ExitDecision,
	type ExitReport,
	getCloseOnExitArgs,
	type PaneRequest,
	type ProcessSpec,
} from "./supervisor-protocol";

/** These describe the terminal, so they come from the pane and not from the launching command. */
const TERMINAL_VARIABLES = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"];
/** Ends synchronized output, the alternate screen and both keyboard protocols, then resets the terminal. */
const RESET_TERMINAL = "\x1b[?2026l\x1b[?1049l\x1b[<u\x1b[>4m\x1bc";

const [tmuxPath = "", buffer = ""] = process.argv.slice(2);
let child: Bun.Subprocess | undefined;
let isTerminating = false;

/** Reads and deletes the tmux buffer that holds the request. */
function readRequest(): PaneRequest {
	const result = Bun.spawnSync([tmuxPath, "save-buffer", "-b", buffer, "-", ";", "delete-buffer", "-b", buffer]);
	if (!result.success) throw new Error(`Could not read tmux buffer ${buffer}: ${result.stderr}`);
	return JSON.parse(result.stdout.toString());
}

function getEnvironment({ env, cwd }: ProcessSpec): Record<string, string> {
	const inherited = Object.entries(env).filter(([name]) => !TERMINAL_VARIABLES.includes(name));
	const terminal = TERMINAL_VARIABLES.filter(name => name in process.env).map(name => [name, process.env[name]]);
	return { ...Object.fromEntries([...inherited, ...terminal]), PWD: cwd };
}

function installSignalHandlers(): void {
	for (const signal of ["SIGHUP", "SIGTERM"] as const) {
		process.on(signal, () => {
			isTerminating = true;
			child?.kill(signal);
			// A suspended omp would not handle the signal.
			child?.kill("SIGCONT");
		});
	}
	for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
}

/** Returns the handler's first line of output. It may then keep running, to retry its push. */
async function runExitHandler(report: ExitReport, spec: ProcessSpec): Promise<ExitDecision> {
	const handler = Bun.spawn(getScriptCommand(join(import.meta.dirname, "exit-handler.ts")), {
		env: { ...getEnvironment(spec), BUN_BE_BUN: "1" },
		cwd: import.meta.dirname,
		stdio: [Buffer.from(JSON.stringify(report)), "pipe", "inherit"],
		detached: true,
	});
	let output = "";
	for await (const chunk of handler.stdout.pipeThrough(new TextDecoderStream())) {
		output += chunk;
		if (output.endsWith("\n")) return JSON.parse(output);
	}
	throw new Error("omp has exited, and the exit handler failed, so it was not reopened.");
}

/** Undoes the terminal modes that omp left, and moves its last screen, with any countdown, into the scrollback. */
function replaceScreen(message: string): void {
	if (Bun.which("stty")) Bun.spawnSync(["stty", "sane"], { stdin: "inherit" });
	process.stdout.write(`${RESET_TERMINAL}\n${message}\n`);
}

/** Runs omp until it exits without being restarted, and returns its exit code. */
async function superviseOmp(firstSpec: ProcessSpec, launchId: string): Promise<number> {
	let crashTimes: number[] = [];
	for (let spec = firstSpec; ;) {
		child = Bun.spawn(spec.command, {
			cwd: spec.cwd,
			env: getEnvironment(spec),
			stdio: ["inherit", "inherit", "inherit"],
		});
		const exitCode = await child.exited;
		if (exitCode === 0) return 0;
		const decision = await runExitHandler({ launchId, exitCode, isRequested: isTerminating, crashTimes }, spec);
		if (decision.message) replaceScreen(decision.message);
		if (!decision.restart || isTerminating) return exitCode;
		spec = decision.restart;
		crashTimes = decision.crashTimes;
	}
}

try {
	const { spec, launchId } = readRequest();
	if (launchId === undefined) process.execve?.(spec.command[0] ?? "", spec.command, getEnvironment(spec));
	else {
		installSignalHandlers();
		// A write fails once the pane is closed.
		process.stdout.on("error", () => {});
		const exitCode = await superviseOmp(spec, launchId);
		if (exitCode === 0 && !isTerminating) Bun.spawnSync([tmuxPath, ...getCloseOnExitArgs(process.env.TMUX_PANE ?? "")]);
		process.exit(exitCode);
	}
} catch (error) {
	console.error(getErrorMessage(error));
	process.exit(1);
}
