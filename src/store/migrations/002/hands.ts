/** Why a hand's last sandbox ended. */
export const HANDS = `
  alter table hands add column ending text;
`;
