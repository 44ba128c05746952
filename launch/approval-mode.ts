// Determines the approval mode that an omp would start with.

import { parseArgs } from "node:util";
import { getAgentDirectory } from "../registry/omp-directories";
import { UNTRUSTED } from "../registry/restore-policy";
import { MINUTE } from "../time";
import { getShellEnv } from "./plugin-settings";

const OPTIONS = {
	"approval-mode": { type: "string" },
	config: { type: "string", multiple: true },
} as const;

const parseFlags = (args: string[]) => parseArgs({ args, strict: false, options: OPTIONS }).values;

/** Returns the approval mode that `args` select, or undefined if they leave it to omp's settings. */
export function parseApprovalMode(args: string[]): string | undefined {
	const values = parseFlags(args);
	return values.yolo || values["auto-approve"] ? "yolo" : values["approval-mode"]?.toString();
}

/** Returns the mode that `args` select, or else that of omp's settings in `directory`. Undefined if omp fails. */
export async function findApprovalMode(directory: string, args: string[]): Promise<string | undefined> {
	const selectedMode = parseApprovalMode(args);
	if (selectedMode) return selectedMode;
	const configFlags = (parseFlags(args).config ?? []).map(path => `--config=${path}`);
	try {
		const child = Bun.spawn(["omp", "config", "get", "tools.approvalMode", "--json", ...configFlags], {
			// Bun reads files in the directory where it starts.
			cwd: args.includes(UNTRUSTED) ? getAgentDirectory() : directory,
			env: getShellEnv(),
			stdio: ["ignore", "pipe", "ignore"],
			timeout: MINUTE,
		});
		return ((await new Response(child.stdout).json()) as { value?: string }).value;
	} catch {
		return undefined;
	}
}
