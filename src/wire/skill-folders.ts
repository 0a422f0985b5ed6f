/**
 * Whether a file or folder of this name stays behind when a skill's folder is uploaded.
 * Hidden ones, such as .env and .git, may hold secrets. The others are made again wherever they are needed.
 */
export function isLeftOutOfSkill(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules' || name === '__pycache__';
}
