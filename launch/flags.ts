// Edits omp's argument list.

import { getFlagName } from "../text";

/** Removes each of `switches`, and each of `valueFlags` with its value, whether that is given as `--flag=x` or `--flag x`. */
export function removeFlags(args: string[], switches: string[], valueFlags: string[]): string[] {
	const names = [...switches, ...valueFlags];
	return args.filter((arg, index) => !names.includes(getFlagName(arg)) && !valueFlags.includes(args[index - 1] ?? ""));
}
