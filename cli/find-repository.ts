// Finds the configured repository that the user named, by its name or its path.

import { EXIT_CODES, UserError } from "../errors";
import { type Config, type Repository, resolveRealPath } from "../launch/config";
import { expandTilde } from "../registry/omp-directories";

export function requireRepository({ repositories }: Config, query: string): Repository {
	const byName = repositories.filter(({ name }) => name === query);
	const found =
		byName.length > 0 ? byName : repositories.filter(({ path }) => path === resolveRealPath(expandTilde(query)));
	if (found.length === 1 && found[0]) return found[0];
	if (found.length > 1)
		throw new UserError(`"${query}" matches several repositories. Give each a name of its own.`, EXIT_CODES.usage);
	const known = repositories.map(({ name }) => name).join(", ") || 'none yet, so use "add <path>"';
	throw new UserError(`No repository "${query}" in the config. There are: ${known}.`, EXIT_CODES.usage);
}
