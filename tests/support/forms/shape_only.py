"""The operators that are typed and never evaluated: (inputs, the number of outputs, attributes)."""

import numpy as np

from support import normal, tensor

X, ROW, IDS = normal(2, 3, 16), normal(16), np.zeros((2, 3), np.int32)
IMAGE, WORDS = normal(1, 2, 6, 6), np.array(["a", "b", "ab"], object)
STANDARD = {
    "SimplifiedLayerNormalization": ([X, ROW], 1, {}),
    "MaxRoiPool": ([IMAGE, np.float32([[0, 0, 0, 3, 3]] * 3)], 1, {"pooled_shape": [2, 1]}),
    "Multinomial": ([normal(2, 3)], 1, {"sample_size": 5}),
    "RandomNormal": ([], 1, {"shape": [2, 3], "dtype": 11}),
    "RandomUniform": ([], 1, {"shape": [4]}),
    "RandomNormalLike": ([X], 1, {}),
    "RandomUniformLike": ([X], 1, {}),
    "Bernoulli": ([np.full((2, 3), 0.5, np.float32)], 1, {}),
    "LRN": ([IMAGE], 1, {"size": 3}),
    "DeformConv": ([IMAGE, normal(3, 2, 1, 1), normal(1, 2, 6, 6)], 1, {}),
    "MaxUnpool": ([IMAGE, np.arange(72).reshape(IMAGE.shape)], 1, {"kernel_shape": [2, 3], "strides": [2, 2]}),
    "RoiAlign": ([IMAGE, np.float32([[0, 0, 3, 3]] * 3), np.zeros(3, np.int64)], 1, {"output_height": 4}),
    "DynamicQuantizeLinear": ([X], 3, {}),
    "MelWeightMatrix": ([np.int64(4), np.int64(16), np.int64(8000), np.float32(0), np.float32(4000)], 1, {}),
    "STFT": ([normal(2, 20, 1), np.int64(3), normal(8)], 1, {}),
    "RegexFullMatch": ([WORDS], 1, {"pattern": "a.*"}),
    "StringNormalizer": ([WORDS], 1, {"stopwords": ["b"], "is_case_sensitive": 1, "locale": "C"}),
    "TfIdfVectorizer": (
        [IDS],
        1,
        {"mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
        | {"ngram_counts": [0], "ngram_indexes": [0, 4], "pool_int64s": [0, 1]},
    ),
}
TABLE, WEIGHTS = normal(5, 3), [1.0, 2.0, 3.0]
TREE = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3, "nodes_values": [0.5] * 3}
TREE |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}


def leaves(kind):
    return {f"{kind}_treeids": [0, 0], f"{kind}_nodeids": [1, 2], f"{kind}_ids": [0, 1], f"{kind}_weights": [1.0, 2.0]}


ML = {
    "ArrayFeatureExtractor": ([TABLE, np.int64([[0], [2]])], 1, {}),
    "Binarizer": ([TABLE], 1, {"threshold": 0.25}),
    "CategoryMapper": ([WORDS], 1, {"cats_int64s": [1, 2], "cats_strings": ["a", "b"], "default_int64": 0}),
    "FeatureVectorizer": ([TABLE], 1, {"inputdimensions": [3]}),
    "Imputer": ([TABLE], 1, {"imputed_value_floats": [1.0], "replaced_value_float": 0.0}),
    "LabelEncoder": ([WORDS], 1, {"keys_strings": ["a", "b"], "values_int64s": [1, 2], "default_int64": 0}),
    "LinearClassifier": ([TABLE], 2, {"coefficients": WEIGHTS, "intercepts": [0.5], "classlabels_ints": [0, 1]}),
    "LinearRegressor": ([TABLE], 1, {"coefficients": WEIGHTS * 2, "intercepts": [0.0, 1.0], "targets": 2}),
    "Normalizer": ([TABLE], 1, {"norm": "L1"}),
    "OneHotEncoder": ([IDS.astype(np.int64)], 1, {"cats_int64s": [0, 1, 2, 3]}),
    "SVMClassifier": (
        [TABLE],
        2,
        {"coefficients": WEIGHTS * 2, "rho": [0.5], "classlabels_ints": [0, 1], "kernel_params": [0.0, 0.0, 0.0]},
    ),
    "SVMRegressor": ([TABLE], 1, {"coefficients": WEIGHTS, "rho": [0.5], "kernel_params": [0.0, 0.0, 0.0]}),
    "Scaler": ([TABLE], 1, {"offset": [1.0], "scale": [2.0]}),
    "TreeEnsemble": (
        [TABLE],
        1,
        {"n_targets": 2, "tree_roots": [0], "nodes_modes": tensor(np.uint8([0])), "nodes_splits": tensor([0.5])}
        | {"nodes_featureids": [0], "nodes_truenodeids": [0], "nodes_falsenodeids": [1], "nodes_trueleafs": [1]}
        | {"nodes_falseleafs": [1], "leaf_targetids": [0, 1], "leaf_weights": tensor([1.0, 2.0])},
    ),
    "TreeEnsembleClassifier": ([TABLE], 2, TREE | leaves("class") | {"classlabels_int64s": [0, 1]}),
    "TreeEnsembleRegressor": ([TABLE], 1, TREE | leaves("target") | {"n_targets": 2}),
}
