import numpy as np


def test_asking_by_the_answers_saves_questions_and_its_confidence_holds(small_run, stored):
    for results in small_run("typing_tool"), stored:
        for name, curves in results("typing_tool", "table", "method").groupby("table"):
            fixed, ours = (curves.loc[name].loc[method] for method in ("best fixed set", "unlimited rounds"))
            ours = ours[ours.questions.between(1, fixed.questions.max() / 2)]
            assert ours.right.mean() > np.interp(ours.questions, fixed.questions, fixed.right).mean(), name
        needed = results("typing_tool_needed", "table").loc["personality"]
        assert needed["unlimited rounds"] < 0.75 * needed["best fixed set"]
        ratios = results("typing_tool_ratios", "view", "method").loc["all tables"].ratio
        assert ratios["unlimited rounds"] < ratios["tree"]
        assert (results("typing_tool_confidence").excess.abs() < 0.06).all()
    ratios = stored("typing_tool_ratios", "view", "method").loc["all tables"].ratio
    assert ratios["unlimited rounds"] < 0.62 and ratios["three lists"] < 0.75
