// The repositories or sessions that the user named after `up` or `down`.

import { EXIT_CODES, UserError } from "../errors";

/**
 * Returns a predicate for `requestedNames`, which accepts every name if that is empty.
 * Throws on a name that is neither one of `knownNames`, which the error lists, nor accepted by `isAlias`.
 */
export function createNameFilter(
	requestedNames: string[],
	knownNames: string[],
	isAlias: (name: string) => boolean = () => false,
): (name: string) => boolean {
	const unknown = requestedNames.find(name => !knownNames.includes(name) && !isAlias(name));
	if (unknown === undefined) return name => requestedNames.length === 0 || requestedNames.includes(name);
	const choices = [...new Set(knownNames)].join(", ") || "none";
	throw new UserError(`No repository or session is named "${unknown}". There are: ${choices}.`, EXIT_CODES.usage);
}
