/** A node's path is its id, after those of the MAPs and LOOPs around it: `lines/check`. */

export const pathIn = (scope: string, id: string) => (scope ? `${scope}/${id}` : id);
export const scopeOf = (path: string) => path.split("/").slice(0, -1).join("/");
export const idOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
