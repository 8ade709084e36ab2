import pytest

from tests.builder.support import TOTAL, code, respond

ASK = "What is the total of sales.csv?"
MEND = "(Say in one sentence what is wrong. Then send the whole corrected program in one ```python block.)"
WRONG_COLUMN = code('result(total=read_frame("sales.csv")["price"].sum())')


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (WRONG_COLUMN, "The columns are 'region', 'amount'"),
        (code('read_frame("sales.csv")["amount"].levene()'), "a statistical test from scipy.stats."),
        (code('read_frame("sales.csv")["amount"].str.strip()'), "Leave out the line that converts it."),
        (code('read_frame("sales.csv").astype(float)'), "X = pd.get_dummies(X, drop_first=True)"),
        (code('LinearRegression().fit([[1], [float("nan")]], [1, 2])'), "(subset=[the columns used])"),
        (code("x = 1\nresult(the total is x)"), "The format is for the answer."),
        (code('read_table("sales.csv")\n{}["amount"]'), "KeyError: 'amount'"),
    ],
)
async def test_a_slip_gets_its_remedy_and_a_call_for_code(bench, reply, remedy):
    await bench.play(ASK, [reply, code(TOTAL), respond("247")])
    assert bench.told(1).endswith(f"{remedy}\n{MEND}")


@pytest.mark.parametrize("source", ['read_table("gone.csv")', 'open("gone.txt")', 'open("../out.txt", "w")'])
async def test_what_is_absent_or_refused_is_not_to_be_mended(bench, source):
    await bench.play(ASK, [code(source), code(TOTAL), respond("247")])
    assert "Error" in bench.told(1)
    assert MEND not in bench.told(1)


async def test_a_model_that_resends_a_failed_program_is_shown_only_its_fault(bench):
    result = await bench.play(ASK, [WRONG_COLUMN, WRONG_COLUMN, code(TOTAL), respond("247")])
    first, again, afresh, _ = bench.model.requests
    assert again[-2].content == WRONG_COLUMN
    assert afresh[:-1] == first[:-1]
    assert afresh[-1].content.removeprefix(first[-1].content).split("\n")[2:-1] == [
        "A first program failed:",
        "KeyError: 'price'",
        "Hint: The columns are 'region', 'amount'",
    ]
    assert result.text == "247"


async def test_a_model_that_tries_something_else_keeps_its_history(bench):
    await bench.play(ASK, [WRONG_COLUMN, code("1 / 0"), code(TOTAL), respond("247")])
    assert bench.model.requests[2][-4].content == WRONG_COLUMN


async def test_a_doubt_about_a_column_that_the_code_does_not_name_is_not_raised_with_a_small_model(bench):
    (bench.root / "pay.csv").write_text("team,pay\nOps,1\nops,2\nOps,3\nLegal,4\nLegal,5\n")
    whole = 'result(most=read_frame("pay.csv").describe().iloc[-1, 0])'
    await bench.play("The most in pay.csv?", [code(whole), respond("{most}")])
    assert bench.told(1) == "Result:\nmost: 5.0"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ('df["pay"].fillna(0, inplace=True)\nresult(x=df["pay"].mean())', "2.0"),
        ('result(x=df["pay"].fillna(method="ffill").sum())', "8.0"),
        ('result(x=df.mean()["pay"])', "3.0"),
        ('result(x=df[["pay"]].applymap(lambda n: n * 2)["pay"].max())', "8.0"),
        ('result(x=df["pay"].replace(4, np.NaN).max())', "2.0"),
        ('result(x=mean_squared_error([0], [df["pay"].max()], squared=False))', "4.0"),
        ('result(x=len(OneHotEncoder(sparse=False).fit_transform(df[["team"]])))', "3"),
        ('most = df["pay"].max()\nresult(x={most:.2f})', "4.00"),
        ('most = df["pay"].max()\nresult(x={most})', "4.0"),
        ("result(@x[high])", "high"),
        ('result(x=round(pearsonr(df["pay"], [9, 1, 3])[0], 2))', "-1.0"),
        ('result(x=int((abs(stats.zscore(df["pay"])) > 0.5).sum()))', "2"),
        ('result(x=df["pay"].dropna().repeat(2).skew())', "0.0"),
        ('def skew(cells):\n    return len(cells)\nresult(x=skew(df["pay"]))', "3"),
        ('p_value = stats.ttest_1samp(df["pay"], 2)[0]\nresult(x=round(p_value, 2))', "0.5"),
        ('pval, t = stats.ttest_1samp(df["pay"], 2)\nresult(x=round(pval, 2), t=round(t, 2))', "0.5\nt: 1.0"),
        ('t = stats.ttest_1samp(df["pay"], 2)[0]\nresult(x=round(t, 2))', "1.0"),
        ('most = df["pay"].max()\nresult(x=most; y=len(df))', "4.0\ny: 3"),
    ],
)
async def test_what_a_small_model_misspells_or_learned_from_old_libraries_runs_as_meant(bench, source, value):
    (bench.root / "pay.csv").write_text("team,pay\nOps,2\nLegal,\nSales,4\n")
    await bench.play("Go through pay.csv", [code(f'df = read_frame("pay.csv")\n{source}'), respond("{x}")])
    assert bench.told(1).startswith(f"Result:\nx: {value}")


async def test_an_assignment_that_pandas_would_lose_is_an_error(bench):
    lost = code('df = read_frame("sales.csv")\ndf["amount"][0] = 0\nresult(total=df["amount"].sum())')
    await bench.play(ASK, [lost, code(TOTAL), respond("247")])
    assert "ChainedAssignmentError" in bench.told(1)
    assert "total: " not in bench.told(1)


async def test_a_small_model_is_told_the_types_that_pandas_gives_and_nothing_of_repeated_rows(bench):
    (bench.root / "pay.csv").write_text("day,pay\n2026-01-05,2\n2026-01-05,2\n2026-01-06,\n")
    await bench.play("Go through pay.csv", [respond("Hello.")])
    assert "pay.csv: 3 rows\n'day' datetime" in bench.told(0)
    assert "'pay' int or NaN" in bench.told(0)
