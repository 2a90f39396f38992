from calibration.scenarios.runner import Runner, RunSettings


def run_scenarios(scenarios, chatbot, settings=None, user=None):
    runner = Runner(scenarios, chatbot, settings or RunSettings(), user)
    return runner.play_all(runner.plan())
