/** Why a hand's last sandbox ended, and what a worker's MCP server says of its tools. */
export const HANDS = `
  alter table hands add column ending text;
  alter table workers add column instructions text;
`;
