// Reads this omp's flags, in a form that is safe to store and to restart with. Only omp's flag tables can distinguish a
// flag's value from a prompt.

import { parseStored } from "../../store/format";
import { type CommandLine, LAUNCH_ENV, type Launch, launchSchema } from "../../store/record";
import { getFlagName } from "../../text";
import { getAgentSession } from "./agent-session";
import type { Host } from "./host";
import { isProjectTrusted } from "./settings";

/** Flags that are not stored: the record has the directory, and the other two apply to one start only. */
const SINGLE_START_FLAGS = ["--cwd", "--auto-resume-overdue", "--auto-resume-offer"];
const SECRET_FLAG = /^--.*(api-?key|token|secret|password|credential)s?$/i;

const findSecretFlags = (args: string[]): string[] => args.map(getFlagName).filter(name => SECRET_FLAG.test(name));

/**
 * Drops prompts, secrets and the flags that select a session. Returns undefined if omp's flag tables are unavailable.
 */
function filterRestartFlags(host: Host, args: string[]): string[] | undefined {
	// omp would parse the argument after an extension's boolean flag as that flag's value.
	const extensionFlags = getAgentSession(host)?.extensionRunner?.getFlags();
	const isBooleanFlag = (arg: string) => arg.startsWith("--") && extensionFlags?.get(arg.slice(2))?.type === "boolean";
	const droppedFlags = Object.fromEntries(
		[...SINGLE_START_FLAGS, ...findSecretFlags(args)].map(name => [name, true as const]),
	);
	if (!extensionFlags) return undefined;
	return host.modules.flags?.restartArgv?.(
		args.map(arg => (isBooleanFlag(arg) ? `${arg}=true` : arg)),
		droppedFlags,
	);
}

export function readCommandLine(host: Host): Omit<CommandLine, "approvalMode"> | undefined {
	const argv = process.argv.slice(2);
	const args = filterRestartFlags(host, argv);
	if (!args) return undefined;
	// Distrust can also be inherited from the omp that started this one.
	const trustFlags = isProjectTrusted(host) || args.includes("--untrusted-project") ? [] : ["--untrusted-project"];
	return { args: [...args, ...trustFlags], secrets: findSecretFlags(argv) };
}

export function readLaunch(host: Host): Launch | undefined {
	// Child processes inherit the variable, so it applies only to an omp in terminal mode.
	const text = host.ctx.mode === "tui" && process.env[LAUNCH_ENV];
	const parsed = text ? parseStored({ 1: launchSchema }, { version: 1, ...JSON.parse(text) }) : undefined;
	if (parsed?.kind !== "ok") return undefined;
	const [args, extra] = [filterRestartFlags(host, parsed.value.args), filterRestartFlags(host, parsed.value.extra)];
	// Without the flag tables the flags are unknown, and the session must not be reopened as if it had none.
	return args && extra && { ...parsed.value, args, extra };
}
