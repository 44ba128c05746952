// Guards for the interactive commands.

import { isCancel } from "@clack/prompts";
import { EXIT_CODES, UserError } from "../errors";

const SIGINT_EXIT_CODE = 130;

export const hasTerminal = (): boolean => Boolean(process.stdin.isTTY && process.stdout.isTTY);

export function requireTerminal(alternative: string): void {
	if (!hasTerminal()) throw new UserError(`There is no terminal to ask on. ${alternative}`, EXIT_CODES.usage);
}

export async function awaitUserInput<T>(prompt: Promise<T>): Promise<Exclude<T, symbol>> {
	const value = await prompt;
	if (isCancel(value)) throw new UserError("Cancelled. Nothing was changed.", SIGINT_EXIT_CODE);
	return value as Exclude<T, symbol>;
}
