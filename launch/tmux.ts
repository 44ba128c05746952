// Manages launched tmux panes. No shell is involved, and no user text is in an argument that tmux expands as a format.

import { basename, join } from "node:path";
import { EXIT_CODES, UserError } from "../errors";
import { getAgentDirectory } from "../registry/omp-directories";
import { formatShellCommand } from "../shell";
import type { SessionRecord } from "../store/record";
import { getScriptCommand } from "./script";
import type { PaneRequest } from "./supervisor-protocol";

export interface Pane {
	id: string;
	name: string;
	cwd: string;
	/** The pane's process has failed, and tmux has kept its last screen. */
	dead: boolean;
	/** A client is attached to its tmux session. */
	isAttached: boolean;
}

/** The pane option that identifies a launched pane. A session name could match by accident. */
const PANE_OPTION = "@omp-auto-resume";
const SUPERVISOR_SCRIPT = join(import.meta.dirname, "supervisor.ts");
/** The first makes omp's prebuilt binary act as Bun. Without the second, an idle Bun wakes several times a second. */
const SUPERVISOR_VARIABLES = ["BUN_BE_BUN=1", "BUN_GC_TIMER_DISABLE=1"];
export const TMUX_INSTALL_HINT = 'Install tmux 3.2 or later: "sudo apt install tmux" or "brew install tmux".';

/** Returns the path of tmux. */
export function requireTmux(): string {
	const path = Bun.which("tmux");
	if (path) return path;
	throw new UserError(`This needs tmux, which is not on PATH. ${TMUX_INSTALL_HINT}`, EXIT_CODES.missing);
}

/** Runs the commands as one sequence. A new session starts in `cwd`, which saves using -c: tmux expands that. */
function runTmux(commands: string[][], cwd?: string, input = ""): { ok: boolean; output: string } {
	requireTmux();
	// An argument that ends in a semicolon would end the command.
	const args = commands.flatMap((command, i) => [...(i ? [";"] : []), ...command.map(arg => arg.replace(/;$/, "\\;"))]);
	const result = Bun.spawnSync(["tmux", ...args], {
		cwd,
		env: { ...process.env, PWD: cwd },
		stdin: Buffer.from(input),
	});
	return { ok: result.success, output: String(result.success ? result.stdout : result.stderr).trim() };
}

export function listPanes(): Pane[] {
	const { ok, output } = runTmux([
		["list-panes", "-a", "-F", `#{pane_id} #{pane_dead} #{session_attached} #{${PANE_OPTION}}`],
	]);
	const panes = (ok ? output.split("\n") : []).flatMap(line => {
		const [id = "", dead, clientCount, mark] = line.split(" ");
		if (!mark) return [];
		const [agent, name = "", cwd = ""] = Buffer.from(mark, "hex").toString().split("\0");
		return agent === getAgentDirectory() ? { id, name, cwd, dead: dead === "1", isAttached: clientCount !== "0" } : [];
	});
	// Grouped sessions list a pane once each.
	return [...new Map(panes.map(pane => [pane.id, pane])).values()];
}

/**
 * Starts the supervisor in a new tmux session. Returns false if `sessionName` is taken.
 *
 * `request` goes through a named tmux buffer, which the supervisor deletes. Unlike an argument, a buffer has no size
 * limit and does not show in `ps`. Unlike a file, it is never on disk.
 */
export function createTmuxSession(
	sessionName: string,
	{ name, cwd }: Pick<Pane, "name" | "cwd">,
	request: PaneRequest,
): boolean {
	const mark = Buffer.from([getAgentDirectory(), name, cwd].join("\0")).toString("hex");
	const buffer = `omp-auto-resume-${crypto.randomUUID()}`;
	const target = ["-t", `=${sessionName}:`];
	const command = ["env", ...SUPERVISOR_VARIABLES, ...getScriptCommand(SUPERVISOR_SCRIPT, [requireTmux(), buffer])];
	const commands = [
		["load-buffer", "-b", buffer, "-"],
		["new-session", "-d", "-s", sessionName, "-x", "120", "-y", "40", "--", ...command],
		["set-option", ...target, "destroy-unattached", "off"],
		["set-option", "-p", ...target, PANE_OPTION, mark],
		["set-option", "-p", ...target, "remain-on-exit", "failed"],
	];
	const runCommands = () => runTmux(commands, request.spec.cwd, JSON.stringify(request));
	const firstResult = runCommands();
	// A server whose last pane has just closed can exit after a client has connected. The next client starts a new one.
	const { ok, output } = firstResult.output === "server exited unexpectedly" ? runCommands() : firstResult;
	if (ok) return true;
	runTmux([["delete-buffer", "-b", buffer]]);
	if (output.startsWith("duplicate session")) return false;
	throw new UserError(`tmux said: ${output}`);
}

export function readLastLines(pane: Pane): string {
	const { output } = runTmux([["capture-pane", "-p", "-J", "-S", "-50", "-t", pane.id]]);
	return output
		.split("\n")
		.filter(line => line.trim() && !line.startsWith("Pane is dead"))
		.slice(-5)
		.join(" ");
}

/** Kills `pane`. Its tmux session stays if the user has added windows. */
export function killPane(pane: Pane): void {
	runTmux([["kill-pane", "-t", pane.id]]);
}

export async function attachPane(paneId: string): Promise<number> {
	const command = ["tmux", process.env.TMUX ? "switch-client" : "attach-session", "-t", paneId];
	return Bun.spawn(command, { env: process.env, stdio: ["inherit", "inherit", "inherit"] }).exited;
}

/** Formats a command that shows the pane. Inside the same server `attach` fails, and `switch-client` runs instead. */
export function formatAttachCommand({ socket, pane }: NonNullable<SessionRecord["tmux"]>): string {
	const isDefault = /^(\/private)?\/tmp\/tmux-\d+\//.test(socket) && basename(socket) === "default";
	const command = (verb: string) =>
		formatShellCommand(["tmux", ...(isDefault ? [] : ["-S", socket]), verb, "-t", pane]);
	return `${command("attach")} || ${command("switch-client")}`;
}
