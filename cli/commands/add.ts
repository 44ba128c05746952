import { editConfig, getConfigPath, resolveRealPath } from "../../launch/config";
import { requireDirectory } from "../../launch/start";
import { expandTilde, formatPath } from "../../registry/omp-directories";
import { printLine } from "../output";

export async function runAdd(pathArgument: string, { name }: { name?: string }): Promise<void> {
	const path = resolveRealPath(expandTilde(pathArgument));
	requireDirectory(path);
	const { before, repository } = await editConfig(config => {
		const before = [...config.repositories];
		return { before, repository: config.add(path, name) };
	});
	const isNew = !before.includes(repository);
	const duplicate = isNew && before.find(other => other.path === path);
	if (duplicate)
		printLine(
			`${duplicate.name} has that directory too, so "up" will start two agents in it. To rename, edit the config.`,
		);
	printLine(`${repository.name} is ${isNew ? "now" : "already"} in ${formatPath(getConfigPath())}.`);
}
