"""Is a model good enough, and would labelling more cases help?"""
