"""Nobody is told that they lost first place while they hold it."""

from tests.support.sol import board_row, row


async def dethroned(system, author):
    return await system.items("/events", dethroned=author)


async def test_an_earlier_dated_tie_dethrones_nobody(system, leaderboard):
    rows = [row(5, 0.01, "ada")]
    for more in ([], [row(1, 0.01, "bo")]):
        leaderboard.show(*rows, *more)
        await system.scrape(leaderboard)
    assert len(await system.events("group.leader_changed")) == 1

    leaderboard.show(*rows, row(1, 0.01, "bo"), row(9, 0.005, "cy"))
    await system.scrape(leaderboard)
    (event,) = await dethroned(system, "ada")
    assert event["data"]["leader"]["author"] == "cy"


async def test_a_tie_is_announced_once_the_announced_leader_goes(system, leaderboard):
    tie = row(1, 0.01, "bo")
    for rows in (
        [row(5, 0.01, "ada")],
        [row(5, 0.01, "ada"), tie],
        [row(5, 0.01, "ada", is_disqualified=True), tie],
    ):
        leaderboard.show(*rows)
        await system.scrape(leaderboard)
    (event,) = await dethroned(system, "ada")
    assert (event["data"]["leader"]["author"], event["data"]["cause"]) == ("bo", "retraction")


async def test_a_correction_under_a_new_name_dethrones_nobody(system, leaderboard):
    for shown in (row(1, 0.01, "ada"), row(1, 0.011, "lovelace")):
        leaderboard.show(shown)
        await system.scrape(leaderboard)
    assert (await system.run_of(1))["rank"] == 1
    assert await dethroned(system, "ada") == []


async def test_a_boards_only_row_can_be_withdrawn(system, leaderboard):
    leaderboard.close_list()
    for rows in ([board_row(1, 0.01)], [], []):
        leaderboard.show_board(*rows)
        await system.scrape(leaderboard)
    assert (await system.run_of(1))["ineligible"] == ["RETRACTED"]
    assert await system.events("source.failing") == []
